//! The text of every request but the commit. Each names its index, whatever the statistics say.

use wasmcron_model::{HistoryQuery, Kind, Poll, RecordId, Retention, RunId, Scan, Status, Time};

use super::literal::{Binary, Hex};

pub const DURABILITY: &str = "SELECT @@innodb_flush_log_at_trx_commit NOT IN (1, 3), @@log_bin AND @@sync_binlog <> 1";

/// Later releases of MariaDB give it as a word.
pub const IS_READ_ONLY: &str = "CAST(@@global.read_only AS BINARY) NOT IN ('0', 'OFF')";

const RECORD: &str = "kind, name, version, due, holder, body";

const EPOCH: &str = "TIMESTAMP '1970-01-01 00:00:00'";

/// One statement, so it reads from one snapshot. A row's first column says what it is. The row `now` holds the
/// clock as its due time, and as its version the store's format, if the namespace exists.
pub fn poll(namespace: &str, Poll { offset, limit }: Poll) -> String {
    let (namespace, now) = (Binary(namespace), micros("UTC_TIMESTAMP(6)"));
    format!(
        "(SELECT 'due' AS part, kind, name, version, due, holder, IF(kind = 'inbox', '', body) AS body
          FROM wasmcron_records FORCE INDEX (by_due)
          WHERE namespace = {namespace} AND due BETWEEN 0 AND {now}
          ORDER BY due, kind, name LIMIT {limit} OFFSET {offset})
         UNION ALL
         (SELECT 'lease', {RECORD} FROM wasmcron_records FORCE INDEX (PRIMARY)
          WHERE namespace = {namespace} AND kind = 'lease')
         UNION ALL
         (SELECT 'holder', NULL, NULL, NULL, NULL, holder, NULL FROM wasmcron_records FORCE INDEX (by_holder)
          WHERE namespace = {namespace} AND holder IS NOT NULL GROUP BY namespace, holder)
         UNION ALL
         (SELECT IF({IS_READ_ONLY}, 'read-only', 'now'), NULL, NULL, (
              SELECT MAX(version) FROM wasmcron_format, wasmcron_namespaces WHERE name = {namespace}
          ), {now}, NULL, NULL)"
    )
}

/// Each row starts with its place among the ids, counted from 0.
pub fn get(namespace: &str, ids: &[RecordId]) -> String {
    let rows = ids.iter().map(|id| format!(r#"["{}","{}"]"#, id.kind, Hex(&id.key)));
    let wanted = table(rows, "of_kind varbinary(32) PATH '$[0]', named varbinary(1280) PATH '$[1]'");
    format!(
        "SELECT place - 1, {RECORD} FROM {wanted} STRAIGHT_JOIN wasmcron_records FORCE INDEX (PRIMARY)
         ON namespace = {} AND kind = of_kind AND name = UNHEX(named)",
        Binary(namespace)
    )
}

pub fn scan(namespace: &str, scan: &Scan) -> String {
    match scan {
        Scan::Prefix { kind, prefix, after, limit } => {
            let records = with_prefix(namespace, *kind, prefix, after.as_deref());
            format!("SELECT {RECORD} FROM {records} ORDER BY name LIMIT {limit}")
        }
        Scan::Holder { holder, limit } => format!(
            "SELECT {RECORD} FROM wasmcron_records FORCE INDEX (by_holder)
             WHERE namespace = {} AND holder = {} LIMIT {limit}",
            Binary(namespace),
            Binary(holder)
        ),
    }
}

pub fn count(namespace: &str, kind: Kind, prefix: &str) -> String {
    format!("SELECT COUNT(*) FROM {}", with_prefix(namespace, kind, prefix, None))
}

pub fn run(namespace: &str, id: &RunId) -> String {
    let (namespace, id) = (Binary(namespace), Binary(&id.0));
    format!("SELECT {} FROM wasmcron_runs WHERE namespace = {namespace} AND id = {id}", run_columns())
}

/// Merges one range of an index for each status. The rows come in any order.
pub fn history(namespace: &str, HistoryQuery { job, status, before, limit }: &HistoryQuery) -> String {
    let in_namespace = format!("namespace = {}", Binary(namespace));
    let mut runs = match job {
        Some(job) => format!("wasmcron_runs FORCE INDEX (by_job) WHERE {in_namespace} AND job = {}", Binary(job)),
        None => format!("wasmcron_runs FORCE INDEX (by_status) WHERE {in_namespace}"),
    };
    if let Some((slot, id)) = before {
        runs += &format!(" AND slot <= {0} AND (slot < {0} OR id < {1})", datetime(*slot), Binary(&id.0));
    }
    let newest = format!("ORDER BY slot DESC, id DESC LIMIT {limit}");
    let range = |status| format!("(SELECT slot, id FROM {runs} AND status = '{status}' {newest})");
    let statuses = if status.is_some() { status.as_slice() } else { Status::ALL };
    let ranges = statuses.iter().map(range).collect::<Vec<_>>().join(" UNION ALL ");
    format!(
        "SELECT {} FROM (SELECT id AS chosen FROM ({ranges}) AS found {newest}) AS page
         STRAIGHT_JOIN wasmcron_runs FORCE INDEX (PRIMARY) ON {in_namespace} AND id = chosen",
        run_columns()
    )
}

pub fn attachments(namespace: &str, run: &RunId, prefix: &str, after: Option<&str>) -> String {
    let (namespace, run, range) = (Binary(namespace), Binary(&run.0), range(prefix, after));
    format!(
        "SELECT run, name, body FROM wasmcron_attachments FORCE INDEX (PRIMARY)
         WHERE namespace = {namespace} AND run = {run} AND {range} ORDER BY name"
    )
}

/// The id and the end of at most `limit` runs to delete. It locks nothing.
pub fn expired(namespace: &str, retentions: &[Retention], limit: usize) -> String {
    let rows =
        retentions.iter().map(|rule| format!(r#"["{}",{},{}]"#, Hex(&rule.job), rule.keep, rule.before.micros()));
    let rules = table(rows, "named varbinary(1280) PATH '$[0]', keep bigint PATH '$[1]', cutoff bigint PATH '$[2]'");
    let (namespace, ended) = (Binary(namespace), micros("ended"));
    format!(
        "SELECT id, ended_at FROM (
             SELECT id, {ended} AS ended_at, status, keep, cutoff,
                    ROW_NUMBER() OVER (PARTITION BY place ORDER BY ended DESC, id DESC) AS in_job,
                    ROW_NUMBER() OVER (PARTITION BY place, status ORDER BY ended DESC, id DESC) AS in_status
             FROM {rules} STRAIGHT_JOIN wasmcron_runs FORCE INDEX (by_job)
             ON namespace = {namespace} AND job = UNHEX(named) WHERE ended IS NOT NULL) AS run
         WHERE (in_job > keep OR ended_at < cutoff) AND NOT (in_status = 1 AND status IN ('succeeded', 'failed'))
         LIMIT {limit}"
    )
}

/// A run that was retried since [`expired`] has another end, and stays.
pub fn delete_runs(namespace: &str, runs: &[(String, i64)]) -> String {
    let rows = runs.iter().map(|(id, ended)| format!(r#"["{}",{ended}]"#, Hex(id)));
    let doomed = table(rows, "named varbinary(80) PATH '$[0]', ended_at bigint PATH '$[1]'");
    let (namespace, ended) = (Binary(namespace), micros("ended"));
    format!(
        "DELETE run, attachment FROM {doomed}
         STRAIGHT_JOIN wasmcron_runs AS run FORCE INDEX (PRIMARY) ON run.namespace = {namespace} AND id = UNHEX(named)
         LEFT JOIN wasmcron_attachments AS attachment FORCE INDEX (PRIMARY)
             ON attachment.namespace = {namespace} AND attachment.run = id
         WHERE {ended} = ended_at"
    )
}

/// A table of JSON arrays, whose column `place` counts them from 1.
fn table(rows: impl Iterator<Item = String>, columns: &str) -> String {
    let rows = rows.collect::<Vec<_>>().join(",");
    format!("JSON_TABLE('[{rows}]', '$[*]' COLUMNS (place FOR ORDINALITY, {columns})) AS given")
}

fn with_prefix(namespace: &str, kind: Kind, prefix: &str, after: Option<&str>) -> String {
    let (namespace, range) = (Binary(namespace), range(prefix, after));
    format!("wasmcron_records FORCE INDEX (PRIMARY) WHERE namespace = {namespace} AND kind = '{kind}' AND {range}")
}

/// The condition that `name` starts with `prefix` and sorts after `after`. UTF-8 has no byte FF.
fn range(prefix: &str, after: Option<&str>) -> String {
    let start = match after.filter(|after| *after >= prefix) {
        Some(after) => format!("name > {}", Binary(after)),
        None => format!("name >= {}", Binary(prefix)),
    };
    format!("{start} AND name < _binary x'{}ff'", Hex(prefix))
}

fn run_columns() -> String {
    let [slot, last_slot, due, ended] = ["slot", "last_slot", "due", "ended"].map(micros);
    format!("id, job, {slot}, {last_slot}, count, shard, origin, status, reason, {due}, {ended}, result, attempts")
}

fn micros(datetime: &str) -> String {
    format!("TIMESTAMPDIFF(MICROSECOND, {EPOCH}, {datetime})")
}

fn datetime(time: Time) -> String {
    format!("{EPOCH} + INTERVAL {} MICROSECOND", time.micros())
}
