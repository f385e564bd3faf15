-- Format 2: the tables. Text sorts byte by byte, whatever the database's locale.

CREATE TABLE IF NOT EXISTS wasmcron_format (version integer PRIMARY KEY);
INSERT INTO wasmcron_format SELECT 2 WHERE NOT EXISTS (SELECT FROM wasmcron_format);

CREATE TABLE IF NOT EXISTS wasmcron_namespaces (name text COLLATE "C" PRIMARY KEY);

-- Half of each page stays free for the next versions of its rows. No vacuum shortens a table, for
-- that takes a lock that would stall every host.
CREATE TABLE IF NOT EXISTS wasmcron_records (
    version   bigint NOT NULL,
    due       bigint, -- microseconds since the Unix epoch
    namespace text COLLATE "C",
    kind      text COLLATE "C",
    key       text COLLATE "C",
    holder    text COLLATE "C",
    body      bytea NOT NULL,
    PRIMARY KEY (namespace, kind, key)
) WITH (fillfactor = 50, vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0);
CREATE INDEX IF NOT EXISTS wasmcron_records_due ON wasmcron_records (namespace, due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS wasmcron_records_holder ON wasmcron_records (namespace, holder) WHERE holder IS NOT NULL;

-- Every run that is not running.
CREATE TABLE IF NOT EXISTS wasmcron_history (
    namespace text COLLATE "C",
    id        text COLLATE "C",
    job       text COLLATE "C" NOT NULL,
    slot      timestamptz NOT NULL,
    last_slot timestamptz NOT NULL,
    count     bigint NOT NULL,
    shard     bigint NOT NULL,
    origin    text NOT NULL,
    status    text COLLATE "C" NOT NULL,
    reason    text,
    due       timestamptz,
    ended     timestamptz,
    result    text,
    attempts  jsonb NOT NULL,
    run_key   text COLLATE "C",
    run_group text COLLATE "C",
    PRIMARY KEY (id, namespace)
) WITH (vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_insert_scale_factor = 0.05,
        autovacuum_vacuum_cost_delay = 0);
-- The first two indexes have conditions that hold for every row. Those keep each from the queries that it was
-- not made for, which stale statistics would send there. With `ended`, pruning reads only the rows it deletes.
CREATE INDEX IF NOT EXISTS wasmcron_history_status ON wasmcron_history (status, namespace, slot, id) WHERE shard >= 0;
CREATE INDEX IF NOT EXISTS wasmcron_history_job ON wasmcron_history (job, namespace, status, slot, id) INCLUDE (ended)
    WHERE job IS NOT NULL;
CREATE INDEX IF NOT EXISTS wasmcron_history_key ON wasmcron_history (run_key, namespace, job, slot, id)
    WHERE run_key IS NOT NULL;

-- Running runs are few and soon replaced. Kept apart, they need one index, and leave their dead
-- rows where a vacuum is cheap.
CREATE TABLE IF NOT EXISTS wasmcron_running (LIKE wasmcron_history, PRIMARY KEY (id, namespace))
WITH (vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0);

CREATE OR REPLACE VIEW wasmcron_runs AS TABLE wasmcron_running UNION ALL TABLE wasmcron_history;

CREATE TABLE IF NOT EXISTS wasmcron_attachments (
    namespace text COLLATE "C",
    run       text COLLATE "C",
    name      text COLLATE "C",
    body      bytea NOT NULL,
    PRIMARY KEY (run, namespace, name)
) WITH (vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_delay = 0);
