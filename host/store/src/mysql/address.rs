//! From a URL to the way to connect.

use sqlx::ConnectOptions;
use sqlx::mysql::MySqlConnectOptions;

use crate::relational::check_url;
use crate::{Result, StoreError};

const FILES: [&str; 3] = ["ssl-ca", "ssl-cert", "ssl-key"];
const OTHER_OPTIONS: [&str; 2] = ["ssl-mode", "socket"];

pub fn parse(text: &str) -> Result<MySqlConnectOptions> {
    let url = check_url(text, "mysql", &OTHER_OPTIONS, &FILES)?;
    let options = wasmcron_connect::mysql::options(&url).map_err(|_| {
        let modes = "disabled, preferred, required, verify_ca or verify_identity";
        StoreError::Invalid(format!("it has a bad value; ssl-mode is {modes}"))
    })?;
    if options.get_database().is_none() {
        return Err(StoreError::Invalid("it names no database; put /DATABASE after the host".to_owned()));
    }
    Ok(options.disable_statement_logging())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_url_is_told_its_fix_and_not_repeated() {
        for (url, fix) in [
            ("mysql://ann:12/hunter2@db/cron", "percent-encode"),
            ("mysql://ann:hunter2@db", "/DATABASE"),
            ("mysql://db/cron?sslmode=required", "use only ssl-mode"),
            ("mysql://db/cron?ssl-mode=hunter2", "verify_identity"),
            ("mysql://db/cron?ssl-ca=no-such-file.pem", "cannot read the file in ssl-ca"),
        ] {
            let Err(StoreError::Invalid(line)) = parse(url) else { panic!("{url} was accepted") };
            assert!(line.contains(fix) && !line.contains("hunter2"), "{line}");
        }
    }
}
