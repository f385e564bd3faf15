//! From a URL to the way to connect.

use sqlx::ConnectOptions;
use sqlx::mysql::MySqlConnectOptions;
use wasmcron_connect::mysql::Settings;
use wasmcron_connect::parts::check_files;

use crate::{Result, StoreError};

pub fn parse(text: &str) -> Result<MySqlConnectOptions> {
    let settings = Settings::parse(text).map_err(StoreError::Invalid)?;
    let tls = &settings.tls;
    check_files([("ssl-ca", &tls.ca), ("ssl-cert", &tls.certificate), ("ssl-key", &tls.key)])
        .map_err(StoreError::Invalid)?;
    let options = settings.sqlx_options();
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
            ("mysql://db/cron?ssl_mode=required", "option ssl_mode; take that out, or use one of ssl-mode"),
            ("mysql://db/cron?ssl-mode=hunter2", "verify_identity"),
            ("mysql://db/cron?ssl-ca=no-such-file.pem", "cannot read the file in ssl-ca"),
        ] {
            let Err(StoreError::Invalid(line)) = parse(url) else { panic!("{url} was accepted") };
            assert!(line.contains(fix) && !line.contains("hunter2"), "{line}");
        }
    }
}
