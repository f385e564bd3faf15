//! The text of every request but the commit.

use std::time::Duration;

use wasmcron_model::{HistoryQuery, Kind, Poll, RecordId, Retention, RunId, Scan, Status};

use super::literal::{Array, Text};

/// Cannot run in a transaction, so it goes without [`settings`]. It skips tables of other owners.
pub const VACUUM: &str = "VACUUM (SKIP_LOCKED) wasmcron_records, wasmcron_running";

pub const DURABILITY: &str = "SELECT current_setting('fsync'), current_setting('synchronous_commit')";

const RECORD: &str = "kind, key, version, due, holder, body";

const RUN: &str = "
    id, job, (extract(epoch FROM slot) * 1000000)::bigint AS slot_micros,
    (extract(epoch FROM last_slot) * 1000000)::bigint, count, shard, origin, status, reason,
    (extract(epoch FROM due) * 1000000)::bigint, (extract(epoch FROM ended) * 1000000)::bigint, result, attempts";

/// Goes before each request. The statements of one message are one transaction, which ends by itself
/// even on an error, and these settings end with it.
///
/// The server gives up when the caller does, so that requests do not pile up behind a lock. Every query
/// has an index that yields its rows in order, and must use it whatever the statistics say.
pub fn settings(timeout: Duration) -> String {
    let timeout = timeout.as_millis().clamp(1, i32::MAX as u128);
    format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {timeout}; \
         SET LOCAL bytea_output = hex; SET LOCAL jit = off; SET LOCAL enable_seqscan = off; \
         SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; "
    )
}

pub fn poll(namespace: &str, Poll { offset, limit }: Poll) -> String {
    format!(
        "SELECT part, kind, key, version, due, holder, CASE kind WHEN 'inbox' THEN ''::bytea ELSE body END
         FROM wasmcron_poll({}, {offset}, {limit})",
        Text(namespace)
    )
}

/// Each row starts with its place among the ids, counted from 0.
pub fn get(namespace: &str, ids: &[RecordId]) -> String {
    let kinds: Array = ids.iter().map(|id| id.kind.as_str()).collect();
    let keys: Array = ids.iter().map(|id| id.key.as_str()).collect();
    format!(
        "SELECT place - 1, record.*
         FROM unnest({kinds}::text[], {keys}::text[]) WITH ORDINALITY AS wanted (kind, key, place), LATERAL (
             SELECT {RECORD} FROM wasmcron_records
             WHERE namespace = {} AND kind = wanted.kind AND key = wanted.key LIMIT 1) AS record",
        Text(namespace)
    )
}

pub fn scan(namespace: &str, scan: &Scan) -> String {
    let records = format!("SELECT {RECORD} FROM wasmcron_records WHERE namespace = {}", Text(namespace));
    match scan {
        Scan::Prefix { kind, prefix, after, limit } => {
            let range = range("key", prefix, after.as_deref());
            format!("{records} AND kind = '{kind}' AND {range} ORDER BY key LIMIT {limit}")
        }
        // Not `=`, so that the order leads to the index of holders.
        Scan::Holder { holder, limit } => {
            format!("{records} AND holder BETWEEN {0} AND {0} ORDER BY holder LIMIT {limit}", Text(holder))
        }
    }
}

pub fn count(namespace: &str, kind: Kind, prefix: &str) -> String {
    let (namespace, range) = (Text(namespace), range("key", prefix, None));
    format!("SELECT count(*) FROM wasmcron_records WHERE namespace = {namespace} AND kind = '{kind}' AND {range}")
}

pub fn run(namespace: &str, id: &RunId) -> String {
    format!("SELECT {RUN} FROM wasmcron_runs WHERE id = {} AND namespace = {}", Text(&id.0), Text(namespace))
}

/// Merges one range for each status.
pub fn history(namespace: &str, HistoryQuery { job, status, before, limit }: &HistoryQuery) -> String {
    let mut filter = format!("namespace = {} AND ", Text(namespace));
    // Either condition opens the index that was made for it.
    filter += &job.as_ref().map_or("shard >= 0".to_owned(), |job| format!("job = {}", Text(job)));
    if let Some((slot, id)) = before {
        filter += &format!(" AND (slot, id) < (wasmcron_time({}), {})", slot.micros(), Text(&id.0));
    }
    let newest = format!("ORDER BY slot DESC, id DESC LIMIT {limit}");
    let range = |status: &Status| {
        let table = if *status == Status::Running { "wasmcron_running" } else { "wasmcron_history" };
        format!("(SELECT * FROM {table} WHERE {filter} AND status = '{status}' {newest})")
    };
    let statuses = if status.is_some() { status.as_slice() } else { Status::ALL };
    let ranges: Vec<String> = statuses.iter().map(range).collect();
    format!("SELECT {RUN} FROM ({}) AS run {newest}", ranges.join(" UNION ALL "))
}

pub fn attachments(namespace: &str, run: &RunId, prefix: &str, after: Option<&str>) -> String {
    let (namespace, run, range) = (Text(namespace), Text(&run.0), range("name", prefix, after));
    format!(
        "SELECT run, name, body FROM wasmcron_attachments
         WHERE run = {run} AND namespace = {namespace} AND {range} ORDER BY name"
    )
}

/// Deletes at most `limit` runs, and tells how many it chose. A run that is retried meanwhile gets a new
/// row, which stays.
pub fn prune(namespace: &str, retentions: &[Retention], limit: i64) -> String {
    let namespace = Text(namespace);
    let jobs: Array = retentions.iter().map(|rule| rule.job.as_str()).collect();
    let keeps: Array = retentions.iter().map(|rule| i64::from(rule.keep)).collect();
    let befores: Array = retentions.iter().map(|rule| rule.before.micros()).collect();
    format!(
        "WITH rule AS MATERIALIZED (
             SELECT job, keep, wasmcron_time(micros) AS before
             FROM unnest({jobs}::text[], {keeps}::bigint[], {befores}::bigint[]) AS rule (job, keep, micros)
         ), expired AS (
             SELECT id FROM rule, LATERAL (
                 SELECT id, ended, status, row_number() OVER newer AS place,
                        count(*) FILTER (WHERE status = 'succeeded') OVER newer AS successes,
                        count(*) FILTER (WHERE status = 'failed') OVER newer AS failures
                 FROM wasmcron_history WHERE job = rule.job AND namespace = {namespace} AND ended IS NOT NULL
                 WINDOW newer AS (ORDER BY ended DESC, id DESC ROWS UNBOUNDED PRECEDING)) AS run
             WHERE (place > keep OR ended < before)
               AND NOT (status = 'succeeded' AND successes = 1) AND NOT (status = 'failed' AND failures = 1)
             LIMIT {limit}
         ), deleted AS (
             DELETE FROM wasmcron_history WHERE id = ANY (ARRAY(TABLE expired)) AND namespace = {namespace} RETURNING id
         ), detached AS (
             DELETE FROM wasmcron_attachments WHERE run = ANY (ARRAY(TABLE deleted)) AND namespace = {namespace}
         )
         SELECT count(*) FROM expired"
    )
}

/// The condition that a column starts with `prefix` and sorts after `after`.
fn range(column: &str, prefix: &str, after: Option<&str>) -> String {
    let start = match after.filter(|after| *after >= prefix) {
        Some(after) => format!("{column} > {}", Text(after)),
        None => format!("{column} >= {}", Text(prefix)),
    };
    match successor(prefix) {
        Some(end) => format!("{start} AND {column} < {}", Text(&end)),
        None => start,
    }
}

/// The first text after all that starts with `prefix`. UTF-8's bytes sort as its characters do.
fn successor(prefix: &str) -> Option<String> {
    let mut text = prefix.trim_end_matches(char::MAX).to_owned();
    let next = (text.pop()?..=char::MAX).nth(1)?;
    text.push(next);
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::successor;

    #[test]
    fn a_successor_skips_what_is_no_character() {
        assert_eq!(successor("a/").as_deref(), Some("a0"));
        assert_eq!(successor("\u{d7ff}").as_deref(), Some("\u{e000}"));
        assert_eq!(successor("a\u{10ffff}").as_deref(), Some("b"));
        assert_eq!(successor("\u{10ffff}"), None);
    }
}
