//! The text of every request but the commit. Each names its index, whatever the statistics say.

use wasmcron_model::{HistoryQuery, Kind, LOG_DROPPED, Poll, RecordId, Retention, RunId, Scan, Status, Time};

use super::literal::{Binary, Hex};

pub const DURABILITY: &str = "SELECT @@innodb_flush_log_at_trx_commit NOT IN (1, 3), @@log_bin AND @@sync_binlog <> 1";

/// Later releases of MariaDB give it as a word.
pub const IS_READ_ONLY: &str = "CAST(@@global.read_only AS BINARY) NOT IN ('0', 'OFF')";

const RECORD: &str = "kind, name, version, due, holder, body";

/// Reads the namespaces off the key's index, and then one range for each.
pub const ALL_LEASES: &str = "
    SELECT kind, name, version, due, holder, body
    FROM (SELECT DISTINCT namespace AS space FROM wasmcron_records) AS spaces
    STRAIGHT_JOIN wasmcron_records FORCE INDEX (PRIMARY) ON namespace = space AND kind = 'lease'";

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
         (SELECT 'next', NULL, NULL, NULL, due, NULL, NULL FROM wasmcron_records FORCE INDEX (by_due)
          WHERE namespace = {namespace} AND due > {now} ORDER BY due LIMIT 1)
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

/// Each row starts with its place among the ids, counted from 0.
pub fn runs(namespace: &str, ids: &[RunId], has_keys: bool) -> String {
    let wanted = table(ids.iter().map(|id| format!(r#"["{}"]"#, Hex(&id.0))), "named varbinary(80) PATH '$[0]'");
    let (columns, runs) = (run_columns(has_keys), join_runs(namespace, "UNHEX(named)", has_keys));
    format!("SELECT place - 1, {columns} FROM {wanted} {runs}")
}

/// The rows come in any order.
pub fn history(namespace: &str, query: &HistoryQuery, has_keys: bool) -> String {
    let (columns, runs) = (run_columns(has_keys), join_runs(namespace, "chosen", has_keys));
    format!("SELECT {columns} FROM ({}) AS page {runs}", page(namespace, query))
}

/// The ids that a query asks for, as the column `chosen`. Without a key it merges one range for each status.
fn page(namespace: &str, HistoryQuery { job, status, key, before, limit }: &HistoryQuery) -> String {
    let mut filter = format!("found.namespace = {}", Binary(namespace));
    if let Some(job) = job {
        filter += &format!(" AND found.job = {}", Binary(job));
    }
    if let Some((slot, id)) = before {
        let (slot, id) = (datetime(*slot), Binary(&id.0));
        filter += &format!(" AND found.slot <= {slot} AND (found.slot < {slot} OR found.id < {id})");
    }
    let newest = format!("ORDER BY found.slot DESC, found.id DESC LIMIT {limit}");
    if let Some(key) = key {
        let has_status = status.map(|status| format!(" AND status = '{status}'")).unwrap_or_default();
        return format!(
            "SELECT found.id AS chosen FROM wasmcron_run_keys AS found FORCE INDEX (by_key) {}
             WHERE {filter} AND run_key = {}{has_status} {newest}",
            join_runs(namespace, "found.id", false),
            Binary(key)
        );
    }
    let index = if job.is_some() { "by_job" } else { "by_status" };
    let runs = format!("wasmcron_runs AS found FORCE INDEX ({index}) WHERE {filter}");
    let range = |status| format!("(SELECT slot, id FROM {runs} AND status = '{status}' {newest})");
    let statuses = if status.is_some() { status.as_slice() } else { Status::ALL };
    let ranges = statuses.iter().map(range).collect::<Vec<_>>().join(" UNION ALL ");
    format!("SELECT id AS chosen FROM ({ranges}) AS found {newest}")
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
    let row = |Retention { job, keep, keep_failed, before, .. }: &Retention| {
        format!(r#"["{}",{keep},{keep_failed},{}]"#, Hex(job), before.micros())
    };
    let rules = table(
        retentions.iter().map(row),
        "named varbinary(1280) PATH '$[0]', keep bigint PATH '$[1]', keep_failed bigint PATH '$[2]', \
         cutoff bigint PATH '$[3]'",
    );
    let (namespace, ended) = (Binary(namespace), micros("ended"));
    format!(
        "SELECT id, ended_at FROM (
             SELECT id, {ended} AS ended_at, status, keep, keep_failed, cutoff,
                    ROW_NUMBER() OVER (PARTITION BY place ORDER BY ended DESC, id DESC) AS in_job,
                    ROW_NUMBER() OVER (PARTITION BY place, status ORDER BY ended DESC, id DESC) AS in_status
             FROM {rules} STRAIGHT_JOIN wasmcron_runs FORCE INDEX (by_job)
             ON namespace = {namespace} AND job = UNHEX(named) WHERE ended IS NOT NULL) AS run
         WHERE ((in_job > keep AND (status <> 'failed' OR in_status > keep_failed)) OR ended_at < cutoff)
           AND NOT (in_status = 1 AND status IN ('succeeded', 'failed'))
         LIMIT {limit}"
    )
}

/// A run that was retried since [`expired`] has another end, and stays.
pub fn delete_runs(namespace: &str, runs: &[(String, i64)]) -> String {
    let (chosen, runs, ended) = (chosen(runs), join_runs(namespace, "UNHEX(named)", true), micros("ended"));
    let namespace = Binary(namespace);
    format!(
        "DELETE run, keyed, attachment, piece FROM {chosen} {runs}
         LEFT JOIN wasmcron_attachments AS attachment FORCE INDEX (PRIMARY)
             ON attachment.namespace = {namespace} AND attachment.run = run.id
         LEFT JOIN wasmcron_log_sizes AS piece FORCE INDEX (PRIMARY)
             ON piece.namespace = {namespace} AND piece.run = run.id AND piece.name = attachment.name
         WHERE {ended} = ended_at"
    )
}

/// The id and the end of at most `limit` runs whose logs are past their job's bound. The oldest come first, because
/// dropping a newer log would make room for them. It locks nothing.
pub fn excess_logs(namespace: &str, bounds: &[(&str, u64)], limit: usize) -> String {
    let rows =
        bounds.iter().map(|(job, bytes)| format!(r#"["{}",{}]"#, Hex(job), i64::try_from(*bytes).unwrap_or(i64::MAX)));
    let rules = table(rows, "named varbinary(1280) PATH '$[0]', bound bigint PATH '$[1]'");
    let (namespace, ended) = (Binary(namespace), micros("ended"));
    format!(
        "SELECT id, {ended} FROM (
             SELECT id, ended, bytes, bound, ROW_NUMBER() OVER newer AS in_job,
                    SUM(bytes) OVER (newer ROWS UNBOUNDED PRECEDING) AS total
             FROM (
                 SELECT place, bound, run.id, ended, SUM(size) AS bytes
                 FROM {rules} STRAIGHT_JOIN wasmcron_runs AS run FORCE INDEX (by_job)
                     ON run.namespace = {namespace} AND job = UNHEX(named)
                 LEFT JOIN wasmcron_log_sizes AS piece FORCE INDEX (PRIMARY)
                     ON piece.namespace = {namespace} AND piece.run = run.id
                 WHERE ended IS NOT NULL GROUP BY place, bound, run.id, ended) AS sized
             WINDOW newer AS (PARTITION BY place ORDER BY ended DESC, id DESC)) AS ranked
         WHERE in_job > 1 AND total > bound AND bytes IS NOT NULL
         ORDER BY ended, id LIMIT {limit}"
    )
}

/// A run that was retried since [`excess_logs`] has another end, and keeps its log. The two statements commit one by
/// one. The note that a log was dropped comes first, so that the next pruning completes what a crash left between them.
pub fn drop_logs(namespace: &str, runs: &[(String, i64)]) -> String {
    let (chosen, runs, ended) = (chosen(runs), join_runs(namespace, "UNHEX(named)", false), micros("ended"));
    let namespace = Binary(namespace);
    format!(
        "REPLACE INTO wasmcron_attachments (namespace, run, name, body)
         SELECT {namespace}, run.id, '{LOG_DROPPED}', '' FROM {chosen} {runs}
         WHERE {ended} = ended_at FOR UPDATE /*!80000 OF run */;
         DELETE piece, attachment FROM {chosen} {runs}
         STRAIGHT_JOIN wasmcron_log_sizes AS piece FORCE INDEX (PRIMARY)
             ON piece.namespace = {namespace} AND piece.run = run.id
         LEFT JOIN wasmcron_attachments AS attachment FORCE INDEX (PRIMARY)
             ON attachment.namespace = {namespace} AND attachment.run = run.id AND attachment.name = piece.name
         WHERE {ended} = ended_at"
    )
}

/// A table of runs that pruning has chosen.
fn chosen(runs: &[(String, i64)]) -> String {
    let rows = runs.iter().map(|(id, ended)| format!(r#"["{}",{ended}]"#, Hex(id)));
    table(rows, "named varbinary(80) PATH '$[0]', ended_at bigint PATH '$[1]'")
}

/// Joins the history row whose id is the expression `id` as `run`, and if asked its key and group as `keyed`.
fn join_runs(namespace: &str, id: &str, with_keys: bool) -> String {
    let namespace = Binary(namespace);
    let mut join = format!(
        "STRAIGHT_JOIN wasmcron_runs AS run FORCE INDEX (PRIMARY) ON run.namespace = {namespace} AND run.id = {id}"
    );
    if with_keys {
        join += &format!(
            " LEFT JOIN wasmcron_run_keys AS keyed FORCE INDEX (PRIMARY)
              ON keyed.namespace = {namespace} AND keyed.id = run.id"
        );
    }
    join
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

/// Format 1 has no keys and no groups.
fn run_columns(has_keys: bool) -> String {
    let [slot, last_slot, due, ended] = ["run.slot", "last_slot", "due", "ended"].map(micros);
    let keys = if has_keys { "run_key, run_group" } else { "NULL, NULL" };
    format!(
        "run.id, run.job, {slot}, {last_slot}, count, shard, origin, status, reason, {due}, {ended}, result, attempts, \
         {keys}"
    )
}

fn micros(datetime: &str) -> String {
    format!("TIMESTAMPDIFF(MICROSECOND, {EPOCH}, {datetime})")
}

fn datetime(time: Time) -> String {
    format!("{EPOCH} + INTERVAL {} MICROSECOND", time.micros())
}
