-- From format 1 to format 2. `schema.sql` and `functions.sql` follow in the same transaction, and add what is
-- then missing. The view `wasmcron_runs` is replaced and never dropped, so users' views on it and its grants stay.

ALTER TABLE IF EXISTS wasmcron_running
    ADD COLUMN IF NOT EXISTS run_key text COLLATE "C", ADD COLUMN IF NOT EXISTS run_group text COLLATE "C";
ALTER TABLE IF EXISTS wasmcron_history
    ADD COLUMN IF NOT EXISTS run_key text COLLATE "C", ADD COLUMN IF NOT EXISTS run_group text COLLATE "C";

-- The new function takes other arguments, so a host of format 1 that is still connected can commit no more.
DROP FUNCTION IF EXISTS wasmcron_commit(
    text, bytea,
    bigint[], text[], text[], bigint[], bigint[], text[], integer[], integer[],
    integer[], text[], text[], bigint[], bigint[], text[], integer[], integer[],
    integer[], text[], text[], bigint[], bigint[], bigint[], bigint[], text[], text[], text[], bigint[], bigint[],
    text[], jsonb,
    integer[], text[], text[], integer[], integer[]
);
