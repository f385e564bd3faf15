//! From a URL to the way to connect.

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use wasmcron_connect::parts::check_files;
use wasmcron_connect::postgres::{Role, Server, Settings};

use crate::{Result, StoreError};

pub struct Address {
    /// There is at least one.
    pub servers: Vec<PgConnectOptions>,
    /// With several servers, a statement that fails on all but the one to use.
    pub role_check: Option<String>,
    /// It is quoted.
    pub schema: Option<String>,
}

pub fn parse(text: &str) -> Result<Address> {
    let settings = Settings::parse(text).map_err(StoreError::Invalid)?;
    let tls = &settings.tls;
    check_files([("sslrootcert", &tls.ca), ("sslcert", &tls.certificate), ("sslkey", &tls.key)])
        .map_err(StoreError::Invalid)?;
    let server = |server: &Server| -> Result<PgConnectOptions> {
        let mut options = settings.sqlx_options(server).map_err(|error| StoreError::Invalid(error.to_string()))?;
        if options.get_application_name().is_none() {
            options = options.application_name("wasmcron");
        }
        // PgBouncer turns away a client that sets `extra_float_digits`.
        Ok(options.extra_float_digits(None).disable_statement_logging())
    };
    let servers: Vec<_> = settings.servers.iter().map(server).collect::<Result<_>>()?;
    // A replica never does for a store.
    let role = if settings.role == Role::Any { Role::Primary } else { settings.role };
    Ok(Address { role_check: role.check().filter(|_| servers.len() > 1), servers, schema: settings.schema })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_read_is_named_by_its_option() {
        let Err(StoreError::Invalid(line)) = parse("postgres://db/cron?sslrootcert=hunter2.pem") else { panic!() };
        assert!(line.contains("cannot read the file in sslrootcert") && !line.contains("hunter2"), "{line}");
    }
}
