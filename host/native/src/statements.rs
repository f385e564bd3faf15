//! A job's SQL, as one exactly-once step.

use async_trait::async_trait;
use wasmcron_attempt::{Context, Execution, Level, Log, Report, Runnable, Stop, WorkResult};
use wasmcron_sql::{Error, On, Rows, Session, Value, script};

const STEP: &str = "sql";

#[derive(Clone, Debug, PartialEq)]
pub struct Statements {
    /// The database's name among the job's grants.
    pub database: String,
    pub statements: Vec<String>,
}

#[async_trait]
impl Runnable for Statements {
    async fn run(&self, mut execution: Execution<'_>) -> Report {
        let ended = run(&mut execution, self).await;
        execution.finish(ended)
    }
}

async fn run(execution: &mut Execution<'_>, work: &Statements) -> WorkResult {
    let mut session = execution.sql_session();
    let Execution { context, grants, guard, log, urls, .. } = execution;
    let granted = grants.databases.iter().zip(urls).find(|(database, _)| database.name == work.database);
    let (_, url) =
        granted.ok_or_else(|| Stop::failed(format!("the database {} is not in allow.sql", work.database)))?;
    match guard.watch(execute(&mut session, url, work, context, log)).await? {
        Ok(result) => Ok(Some(result)),
        Err(error) => Err(Stop::failed(log.masked(&format!("database {}: {error}", work.database)))),
    }
}

async fn execute(
    session: &mut Session,
    url: &str,
    work: &Statements,
    context: &Context,
    log: &Log,
) -> Result<String, Error> {
    let Some(transaction) = session.once(url, STEP).await? else {
        return Ok("an earlier attempt has committed".to_owned());
    };
    let text = |text: &Option<String>| text.clone().map_or(Value::Null, Value::Text);
    let named = [
        ("slot", Value::Timestamp(context.slot.micros())),
        ("run", Value::Text(context.run.to_string())),
        ("job", Value::Text(context.job.to_string())),
        ("fence", Value::Integer(context.fence.cast_signed())),
        ("shard", Value::Integer(context.shard.into())),
        ("shards", Value::Integer(context.shards.into())),
        ("parameter", text(&context.parameter)),
        ("input", text(&context.input)),
        ("key", text(&context.key)),
        ("group", text(&context.group)),
    ];
    let mut total = 0;
    for (statement, number) in script::prepare(url, &work.statements, &named)?.iter().zip(1..) {
        let reply = session.run(On::Transaction(transaction), &statement.text, &statement.values, Rows::Discard).await;
        let changed = reply.map_err(|error| error.after(format_args!("statement {number}")))?.changed;
        log.message(Level::Info, &format!("statement {number}: {}", rows(changed)));
        total += changed;
    }
    session.commit(transaction).await?;
    Ok(rows(total))
}

fn rows(count: u64) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}
