//! The text of every request but the commit.

use std::time::Duration;

use wasmcron_model::{HistoryQuery, Kind, LOG_DROPPED, LOG_PREFIX, Poll, RecordId, Retention, RunId, Scan, Status};

use super::address::Address;
use super::literal::{Array, Text};

/// Cannot run in a transaction, so it goes without [`settings`]. It skips tables of other owners.
pub fn vacuum(schema: Option<&str>) -> String {
    let schema = schema.map(|schema| format!("{schema}.")).unwrap_or_default();
    format!("VACUUM (SKIP_LOCKED) {schema}wasmcron_records, {schema}wasmcron_running")
}

pub const DURABILITY: &str = "SELECT current_setting('fsync'), current_setting('synchronous_commit')";

const RECORD: &str = "kind, key, version, due, holder, body";

/// The roles as which Supabase serves tables over HTTP. It grants them all rights on each new table in `public`.
pub const WEB_ROLES: &str = "pg_roles WHERE rolname IN ('anon', 'authenticated')";

/// Finds a row if one of [`WEB_ROLES`] can read or write the store.
pub fn exposure() -> String {
    format!(
        "SELECT 1 FROM {WEB_ROLES} AND has_table_privilege(oid, 'wasmcron_records', 'SELECT, INSERT, UPDATE, DELETE')"
    )
}

/// Hops from one namespace to the next, since the key's index starts with the namespace.
pub const ALL_LEASES: &str = "
    WITH RECURSIVE spaces (name) AS (
        SELECT min(namespace) FROM wasmcron_records
        UNION ALL
        SELECT (SELECT min(namespace) FROM wasmcron_records WHERE namespace > name) FROM spaces WHERE name IS NOT NULL
    )
    SELECT kind, key, version, due, holder, body FROM wasmcron_records
    WHERE namespace = ANY (ARRAY(TABLE spaces)) AND kind = 'lease'";

/// Goes before each request. The statements of one message are one transaction, which ends by itself
/// even on an error, and these settings end with it.
///
/// The server gives up when the caller does, so that requests do not pile up behind a lock. Every query
/// has an index that yields its rows in order, and must use it whatever the statistics say.
pub fn settings(timeout: Duration, address: &Address) -> String {
    let path = address.schema.as_ref().map(|schema| format!("SET LOCAL search_path = {schema}; ")).unwrap_or_default();
    let role_check = address.role_check.as_deref().unwrap_or_default();
    let timeout = timeout.as_millis().clamp(1, i32::MAX as u128);
    format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {timeout}; \
         SET LOCAL bytea_output = hex; SET LOCAL jit = off; SET LOCAL enable_seqscan = off; \
         SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; {path}{role_check}"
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

/// Format 1 has no keys and no groups.
fn run_columns(has_keys: bool) -> String {
    let [slot, last_slot, due, ended] = ["slot", "last_slot", "due", "ended"].map(micros);
    let keys = if has_keys { "run_key, run_group" } else { "NULL, NULL" };
    format!(
        "id, job, {slot} AS slot_micros, {last_slot}, count, shard, origin, status, reason, {due}, {ended}, result, \
         attempts, {keys}"
    )
}

fn micros(timestamp: &str) -> String {
    format!("(extract(epoch FROM {timestamp}) * 1000000)::bigint")
}

/// Each row starts with its place among the ids, counted from 0.
pub fn runs(namespace: &str, ids: &[RunId], has_keys: bool) -> String {
    let ids: Array = ids.iter().map(|id| id.0.as_str()).collect();
    format!(
        "SELECT place - 1, {} FROM unnest({ids}::text[]) WITH ORDINALITY AS wanted (wanted_id, place), LATERAL (
             SELECT * FROM wasmcron_runs WHERE id = wanted_id AND namespace = {} LIMIT 1) AS run",
        run_columns(has_keys),
        Text(namespace)
    )
}

/// Merges one range for each status, or with a key, one for each table.
pub fn history(namespace: &str, query: &HistoryQuery, has_keys: bool) -> String {
    let HistoryQuery { job, status, key, before, limit } = query;
    // Each of these conditions opens the index that was made for it.
    let mut filter = match (job, key) {
        (Some(job), Some(key)) => format!("run_key = {} AND job = {}", Text(key), Text(job)),
        (None, Some(key)) => format!("run_key = {}", Text(key)),
        (Some(job), None) => format!("job = {}", Text(job)),
        (None, None) => "shard >= 0".to_owned(),
    };
    filter += &format!(" AND namespace = {}", Text(namespace));
    if let Some((slot, id)) = before {
        filter += &format!(" AND (slot, id) < (wasmcron_time({}), {})", slot.micros(), Text(&id.0));
    }
    let newest = format!("ORDER BY slot DESC, id DESC LIMIT {limit}");
    let range = |table: &str, condition: &str| format!("(SELECT * FROM {table} WHERE {filter}{condition} {newest})");
    let ranges: Vec<String> = if key.is_some() {
        // The status is hidden from the planner, so that only the index of keys yields the rows in order.
        let condition = status.map(|status| format!(" AND status || '' = '{status}'")).unwrap_or_default();
        ["wasmcron_running", "wasmcron_history"].iter().map(|table| range(table, &condition)).collect()
    } else {
        let table = |status| if status == Status::Running { "wasmcron_running" } else { "wasmcron_history" };
        let statuses = if status.is_some() { status.as_slice() } else { Status::ALL };
        statuses.iter().map(|status| range(table(*status), &format!(" AND status = '{status}'"))).collect()
    };
    format!("SELECT {} FROM ({}) AS run {newest}", run_columns(has_keys), ranges.join(" UNION ALL "))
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
    let failures: Array = retentions.iter().map(|rule| i64::from(rule.keep_failed)).collect();
    let befores: Array = retentions.iter().map(|rule| rule.before.micros()).collect();
    format!(
        "WITH rule AS MATERIALIZED (
             SELECT job, keep, keep_failed, wasmcron_time(micros) AS before
             FROM unnest({jobs}::text[], {keeps}::bigint[], {failures}::bigint[], {befores}::bigint[])
                 AS rule (job, keep, keep_failed, micros)
         ), expired AS (
             SELECT id FROM rule, LATERAL (
                 SELECT id, ended, status, row_number() OVER newer AS place,
                        count(*) FILTER (WHERE status = 'succeeded') OVER newer AS successes,
                        count(*) FILTER (WHERE status = 'failed') OVER newer AS failures
                 FROM wasmcron_history WHERE job = rule.job AND namespace = {namespace} AND ended IS NOT NULL
                 WINDOW newer AS (ORDER BY ended DESC, id DESC ROWS UNBOUNDED PRECEDING)) AS run
             WHERE ((place > keep AND (status <> 'failed' OR failures > keep_failed)) OR ended < before)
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

/// The id and the end of at most `limit` runs whose logs are past their job's bound. The oldest come first, because
/// dropping a newer log would make room for them. `octet_length` does not fetch a body that is stored out of line.
pub fn excess_logs(namespace: &str, bounds: &[(&str, u64)], limit: usize) -> String {
    let (namespace, is_log, end) = (Text(namespace), range("name", LOG_PREFIX, None), micros("ended"));
    let jobs: Array = bounds.iter().map(|(job, _)| *job).collect();
    let bounds: Array = bounds.iter().map(|(_, bytes)| i64::try_from(*bytes).unwrap_or(i64::MAX)).collect();
    format!(
        "SELECT id, {end} FROM unnest({jobs}::text[], {bounds}::bigint[]) AS rule (job, bound), LATERAL (
             SELECT id, ended, bytes, row_number() OVER newer AS place, sum(bytes) OVER newer AS total
             FROM wasmcron_history, LATERAL (
                 SELECT sum(octet_length(body)) AS bytes FROM wasmcron_attachments
                 WHERE run = id AND namespace = {namespace} AND {is_log}) AS log
             WHERE job = rule.job AND namespace = {namespace} AND ended IS NOT NULL
             WINDOW newer AS (ORDER BY ended DESC, id DESC ROWS UNBOUNDED PRECEDING)) AS run
         WHERE place > 1 AND total > bound AND bytes IS NOT NULL
         ORDER BY ended, id LIMIT {limit}"
    )
}

/// A run that was retried since [`excess_logs`] has another end, and keeps its log.
pub fn drop_logs(namespace: &str, runs: &[(String, i64)]) -> String {
    let (namespace, is_log, end) = (Text(namespace), range("name", LOG_PREFIX, None), micros("ended"));
    let ids: Array = runs.iter().map(|(id, _)| id.as_str()).collect();
    let ends: Array = runs.iter().map(|(_, ended)| *ended).collect();
    format!(
        "WITH locked AS MATERIALIZED (
             SELECT id FROM unnest({ids}::text[], {ends}::bigint[]) AS chosen (chosen_id, chosen_end), LATERAL (
                 SELECT id FROM wasmcron_history WHERE id = chosen_id AND namespace = {namespace} AND {end} = chosen_end
                 LIMIT 1 FOR UPDATE) AS run
         ), dropped AS (
             DELETE FROM wasmcron_attachments
             WHERE run = ANY (ARRAY(TABLE locked)) AND namespace = {namespace} AND {is_log}
         )
         INSERT INTO wasmcron_attachments (namespace, run, name, body)
         SELECT {namespace}, id, '{LOG_DROPPED}', '' FROM locked ON CONFLICT DO NOTHING"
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
