//! The text of every statement. Wherever there are arguments, `?1` is the namespace.
//!
//! A bound `LIMIT` is cast, or SQLite would plan the statement anew for each call. No byte of UTF-8
//! is 0xff, so `prefix || x'ff'` sorts after all that starts with the prefix.

use wasmcron_model::{HistoryQuery, Status};

pub const SCHEMA: &str = include_str!("schema.sql");
pub const UPGRADE: &str = concat!(include_str!("upgrade.sql"), include_str!("schema.sql"));

pub const HAS_SCHEMA: &str = "SELECT 1 FROM sqlite_master WHERE name = 'wasmcron_format'";
pub const FORMAT: &str = "SELECT max(version) FROM wasmcron_format";
/// Its records count too: a store can lose the name while the hosts go on.
pub const HAS_NAMESPACE: &str = "
    SELECT 1 FROM wasmcron_namespaces WHERE name = ?1
    UNION ALL SELECT 1 FROM wasmcron_records WHERE namespace = ?1 LIMIT 1";
pub const ADD_NAMESPACE: &str = "INSERT OR IGNORE INTO wasmcron_namespaces VALUES (?1)";
pub const ALL_LEASES: &str = "SELECT kind, key, version, due, holder, body FROM wasmcron_records WHERE kind = 'lease'";

/// `?2` to `?5` are a batch's conditions, consumed records, steps and bodies. Returns the winners as a JSON array.
pub const COMMIT: &str = "
    INSERT INTO wasmcron_call_commit (namespace, winners, steps, bodies)
    VALUES (?1, (
        SELECT json_group_array(expected.key) FROM json_each(?2) AS expected
        WHERE expected.value ->> 2 IS (
            SELECT version FROM wasmcron_records
            WHERE namespace = ?1 AND kind = expected.value ->> 0 AND key = expected.value ->> 1)
          AND expected.key NOT IN (
            SELECT consumed.value ->> 2 FROM json_each(?3) AS consumed WHERE NOT EXISTS (
                SELECT 1 FROM wasmcron_records
                WHERE namespace = ?1 AND kind = consumed.value ->> 0 AND key = consumed.value ->> 1))
    ), ?4, ?5)
    RETURNING winners";

/// `?2` is the time if the driver knows it, `?3` the limit and `?4` the offset. A row's first column
/// says what it is. The holders are found by hopping through their index from one to the next.
pub const POLL: &str = "
    WITH RECURSIVE
        clock (now) AS MATERIALIZED (SELECT coalesce(?2, CAST(round(unixepoch('subsec') * 1000) AS INTEGER) * 1000)),
        holders (name) AS (
            SELECT min(holder) FROM wasmcron_records WHERE namespace = ?1 AND holder IS NOT NULL
            UNION ALL
            SELECT (SELECT min(holder) FROM wasmcron_records WHERE namespace = ?1 AND holder > holders.name)
            FROM holders WHERE name IS NOT NULL)
    SELECT 'due', * FROM (
        SELECT kind, key, version, due, holder, iif(kind = 'inbox', x'', body) FROM wasmcron_records
        WHERE namespace = ?1 AND due <= (SELECT now FROM clock)
        ORDER BY due, rowid LIMIT CAST(?3 AS INTEGER) OFFSET CAST(?4 AS INTEGER))
    UNION ALL
    SELECT 'next', * FROM (
        SELECT due, NULL, NULL, NULL, NULL, NULL FROM wasmcron_records
        WHERE namespace = ?1 AND due > (SELECT now FROM clock) ORDER BY due LIMIT 1)
    UNION ALL
    SELECT 'lease', kind, key, version, due, holder, body FROM wasmcron_records WHERE namespace = ?1 AND kind = 'lease'
    UNION ALL
    SELECT 'holder', name, NULL, NULL, NULL, NULL, NULL FROM holders WHERE name IS NOT NULL
    UNION ALL
    SELECT 'now', now, NULL, NULL, NULL, NULL, NULL FROM clock";

/// `?2` is an array of `[kind, key]`. Each row starts with its place in that array.
pub const GET: &str = "
    SELECT wanted.key, kind, record.key, version, due, holder, body
    FROM json_each(?2) AS wanted CROSS JOIN wasmcron_records AS record
    WHERE namespace = ?1 AND kind = wanted.value ->> 0 AND record.key = wanted.value ->> 1";

/// Kind, prefix, after, limit.
pub const SCAN_PREFIX: &str = "
    SELECT kind, key, version, due, holder, body FROM wasmcron_records
    WHERE namespace = ?1 AND kind = ?2 AND key >= max(?3, coalesce(?4, '')) AND key IS NOT ?4 AND key < ?3 || x'ff'
    ORDER BY key LIMIT CAST(?5 AS INTEGER)";

/// Holder, limit.
pub const SCAN_HOLDER: &str = "
    SELECT kind, key, version, due, holder, body FROM wasmcron_records
    WHERE namespace = ?1 AND holder = ?2 LIMIT CAST(?3 AS INTEGER)";

/// Kind, prefix.
pub const COUNT: &str = "
    SELECT count(*) FROM wasmcron_records WHERE namespace = ?1 AND kind = ?2 AND key >= ?3 AND key < ?3 || x'ff'";

/// Run, prefix, after.
pub const ATTACHMENTS: &str = "
    SELECT run, name, body FROM wasmcron_attachments
    WHERE namespace = ?1 AND run = ?2 AND name >= max(?3, coalesce(?4, '')) AND name IS NOT ?4 AND name < ?3 || x'ff'
    ORDER BY name";

/// `?2` is an array of `[job, keep, before, keep_failed]`. Returns the rows to prune, as `[run, ended]`.
pub const EXPIRED: &str = "
    SELECT json_array(id, ended) FROM (
        SELECT run.id, ended, status, retention.value AS rule,
               count(*) OVER newer AS place,
               sum(status = 'succeeded') OVER newer AS successes,
               sum(status = 'failed') OVER newer AS failures
        FROM json_each(?2) AS retention CROSS JOIN wasmcron_runs AS run INDEXED BY wasmcron_runs_job
        WHERE namespace = ?1 AND job = retention.value ->> 0 AND ended IS NOT NULL
        WINDOW newer AS (PARTITION BY retention.key ORDER BY ended DESC, run.id DESC ROWS UNBOUNDED PRECEDING))
    WHERE ((place > rule ->> 1 AND (status <> 'failed' OR failures > rule ->> 3)) OR ended < rule ->> 2)
      AND NOT (status = 'succeeded' AND successes = 1) AND NOT (status = 'failed' AND failures = 1)";

/// `?2` is an array of `[job, bytes]`. Returns the rows whose logs are past that bound, as `[run, ended]`. The oldest
/// come first, because dropping a newer log would make room for them. `length` does not read a blob.
pub const EXCESS_LOGS: &str = "
    WITH logs AS MATERIALIZED (
        SELECT retention.key AS rule, retention.value ->> 1 AS bound, run.id AS id, ended, (
            SELECT sum(length(body)) FROM wasmcron_attachments AS piece
            WHERE piece.namespace = ?1 AND piece.run = run.id AND name >= 'log/' AND name < 'log0') AS bytes
        FROM json_each(?2) AS retention CROSS JOIN wasmcron_runs AS run INDEXED BY wasmcron_runs_job
        WHERE run.namespace = ?1 AND job = retention.value ->> 0 AND ended IS NOT NULL)
    SELECT json_array(id, ended) FROM (
        SELECT id, ended, bytes, bound, count(*) OVER newer AS place, sum(bytes) OVER newer AS total
        FROM logs WHERE rule IN (SELECT rule FROM logs GROUP BY rule HAVING sum(bytes) > max(bound))
        WINDOW newer AS (PARTITION BY rule ORDER BY ended DESC, id DESC ROWS UNBOUNDED PRECEDING))
    WHERE place > 1 AND total > bound AND bytes IS NOT NULL
    ORDER BY ended, id";

/// Takes the step `?2` for each `[run, ended]` of the array `?3`. A run that was retried since it was chosen is spared.
pub const PRUNE: &str = "
    INSERT INTO wasmcron_call_step (namespace, verb, fields)
    SELECT ?1, ?2, json_object('run', run.id)
    FROM json_each(?3) AS chosen CROSS JOIN wasmcron_runs AS run
    WHERE namespace = ?1 AND run.id = chosen.value ->> 0 AND ended = chosen.value ->> 1";

/// Format 1 has no keys and no groups.
fn run_columns(has_keys: bool) -> String {
    let keys = if has_keys { "run_key, run_group" } else { "NULL, NULL" };
    format!(
        "run.id AS id, job, slot, last_slot, count, shard, origin, status, reason, due, ended, result, attempts, {keys}"
    )
}

/// `?2` is an array of ids. Each row starts with its place in that array.
pub fn runs(has_keys: bool) -> String {
    format!(
        "SELECT wanted.key, {} FROM json_each(?2) AS wanted CROSS JOIN wasmcron_runs AS run \
         WHERE namespace = ?1 AND run.id = wanted.value",
        run_columns(has_keys)
    )
}

/// Job, the slot and id to start before, limit, key. SQLite merges the ranges and stops at the limit.
pub fn history(HistoryQuery { job, status, key, .. }: &HistoryQuery, has_keys: bool) -> String {
    let (index, filter) = match (job, key) {
        (Some(_), Some(_)) => ("key", "job = ?2 AND run_key = ?6"),
        (None, Some(_)) => ("key", "?2 IS NULL AND run_key = ?6"),
        (Some(_), None) => ("job", "job = ?2 AND ?6 IS NULL"),
        (None, None) => ("status", "?2 IS NULL AND ?6 IS NULL"),
    };
    let runs = format!(
        "SELECT {} FROM wasmcron_runs AS run INDEXED BY wasmcron_runs_{index} \
         WHERE namespace = ?1 AND {filter} AND (slot, id) < (?3, ?4)",
        run_columns(has_keys)
    );
    let range = |status: &Status| format!("{runs} AND status = '{status}'");
    let ranges = match status {
        Some(status) => range(status),
        None if key.is_some() => runs.clone(),
        None => Status::ALL.iter().map(range).collect::<Vec<_>>().join(" UNION ALL "),
    };
    format!("{ranges} ORDER BY slot DESC, id DESC LIMIT CAST(?5 AS INTEGER)")
}
