//! From a URL to the way to connect.

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use crate::relational::check_url;
use crate::{Result, StoreError};

const FILES: [&str; 3] = ["sslrootcert", "sslcert", "sslkey"];
const OTHER_OPTIONS: [&str; 9] =
    ["sslmode", "host", "hostaddr", "port", "dbname", "user", "password", "application_name", "options"];

/// No message repeats a part of the URL, which may be a piece of a password that was not encoded.
pub fn parse(text: &str) -> Result<PgConnectOptions> {
    let url = check_url(text, "postgres", &OTHER_OPTIONS, &FILES)?;
    let mut options = wasmcron_connect::postgres::options(&url).map_err(|_| {
        StoreError::Invalid("it has a bad value; sslmode is disable, prefer, require, verify-ca or verify-full, port is a number, and hostaddr an IP address".to_owned())
    })?;
    if options.get_application_name().is_none() {
        options = options.application_name("wasmcron");
    }
    // PgBouncer turns away a client that sets `extra_float_digits`.
    Ok(options.extra_float_digits(None).disable_statement_logging())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_url_is_told_its_fix_and_not_repeated() {
        for (url, fix) in [
            ("postgres://ann:12/hunter2@db/cron", "percent-encode"),
            ("postgres://ann:12#hunter2@db/cron", "percent-encode"),
            ("postgres://ann:hunter2@a:1,b:2/cron", "one host"),
            ("postgres://db/cron?password=a&hunter2", "unknown option"),
            ("postgres://db/cron?sslmod=verify-full", "use only sslmode"),
            ("postgres://db/cron?sslmode=hunter2", "verify-full"),
            ("postgres://db/cron?sslrootcert=no-such-file.pem", "cannot read the file in sslrootcert"),
        ] {
            let Err(StoreError::Invalid(line)) = parse(url) else { panic!("{url} was accepted") };
            assert!(line.contains(fix) && !line.contains("hunter2"), "{line}");
        }
    }
}
