//! `wasmcron outbox-ddl`: the statements that create an outbox, for an application's migration.

use clap::ValueEnum;
use wasmcron_sql::Dialect;

use super::{Failure, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmcron outbox-ddl postgres > migrations/0042_outbox.sql

Hosts that run with --outbox create the tables themselves, if their user may.")]
pub struct Args {
    /// The kind of the application's database
    database: Database,
}

#[derive(Clone, Copy, ValueEnum)]
enum Database {
    Postgres,
    Mysql,
    Sqlite,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let dialect = match args.database {
        Database::Postgres => Dialect::Postgres,
        Database::Mysql => Dialect::MySql,
        Database::Sqlite => Dialect::Sqlite,
    };
    output::lines(crate::outbox::ddl(dialect).trim_end())
}
