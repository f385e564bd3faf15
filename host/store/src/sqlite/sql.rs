//! The text of every statement. Wherever there are arguments, `?1` is the namespace.
//!
//! A bound `LIMIT` is cast, or SQLite would plan the statement anew for each call. No byte of UTF-8
//! is 0xff, so `prefix || x'ff'` sorts after all that starts with the prefix.

use wasmcron_model::Status;

pub const SCHEMA: &str = include_str!("schema.sql");

pub const HAS_SCHEMA: &str = "SELECT 1 FROM sqlite_master WHERE name = 'wasmcron_format'";
pub const FORMAT: &str = "SELECT max(version) FROM wasmcron_format";
/// Its records count too: a store can lose the name while the hosts go on.
pub const HAS_NAMESPACE: &str = "
    SELECT 1 FROM wasmcron_namespaces WHERE name = ?1
    UNION ALL SELECT 1 FROM wasmcron_records WHERE namespace = ?1 LIMIT 1";
pub const ADD_NAMESPACE: &str = "INSERT OR IGNORE INTO wasmcron_namespaces VALUES (?1)";

/// `?2` to `?4` are a batch's conditions, steps and bodies. Returns the winners as a JSON array.
pub const COMMIT: &str = "
    INSERT INTO wasmcron_do_commit (namespace, winners, steps, bodies)
    VALUES (?1, (
        SELECT json_group_array(expected.key) FROM json_each(?2) AS expected
        WHERE expected.value ->> 2 IS (
            SELECT version FROM wasmcron_records
            WHERE namespace = ?1 AND kind = expected.value ->> 0 AND key = expected.value ->> 1)
    ), ?3, ?4)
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

/// `?2` is an array of `[job, keep, before]`. Returns the rows to prune, as `[run, ended]`.
pub const EXPIRED: &str = "
    SELECT json_array(id, ended) FROM (
        SELECT run.id, ended, status, retention.value AS rule,
               count(*) OVER newer AS place,
               sum(status = 'succeeded') OVER newer AS successes,
               sum(status = 'failed') OVER newer AS failures
        FROM json_each(?2) AS retention CROSS JOIN wasmcron_runs AS run INDEXED BY wasmcron_runs_job
        WHERE namespace = ?1 AND job = retention.value ->> 0 AND ended IS NOT NULL
        WINDOW newer AS (PARTITION BY retention.key ORDER BY ended DESC, run.id DESC ROWS UNBOUNDED PRECEDING))
    WHERE (place > rule ->> 1 OR ended < rule ->> 2)
      AND NOT (status = 'succeeded' AND successes = 1) AND NOT (status = 'failed' AND failures = 1)";

/// `?2` is an array of `[run, ended]`. A run that was retried since it was chosen stays.
pub const FORGET: &str = "
    INSERT INTO wasmcron_do_step (namespace, verb, fields)
    SELECT ?1, 'forget', json_object('run', run.id)
    FROM json_each(?2) AS expired CROSS JOIN wasmcron_runs AS run
    WHERE namespace = ?1 AND run.id = expired.value ->> 0 AND ended = expired.value ->> 1";

const RUNS: &str = "
    SELECT id, job, slot, last_slot, count, shard, origin, status, reason, due, ended, result, attempts
    FROM wasmcron_runs";

/// `?2` is the id.
pub fn run() -> String {
    format!("{RUNS} WHERE namespace = ?1 AND id = ?2")
}

/// Job, the slot and id to start before, limit. SQLite merges the ranges and stops at the limit.
pub fn history(of_one_job: bool, status: Option<Status>) -> String {
    let (index, job) = if of_one_job { ("job", "job = ?2") } else { ("status", "?2 IS NULL") };
    let range = |status: &Status| {
        format!(
            "{RUNS} INDEXED BY wasmcron_runs_{index} \
             WHERE namespace = ?1 AND {job} AND status = '{status}' AND (slot, id) < (?3, ?4)"
        )
    };
    let statuses = if status.is_some() { status.as_slice() } else { Status::ALL };
    let ranges: Vec<String> = statuses.iter().map(range).collect();
    format!("{} ORDER BY slot DESC, id DESC LIMIT CAST(?5 AS INTEGER)", ranges.join(" UNION ALL"))
}
