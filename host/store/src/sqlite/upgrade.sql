-- From format 1 to format 2. `schema.sql` follows in the same transaction, and adds what is then missing.

-- These fail if another host came first, which undoes the transaction.
ALTER TABLE wasmcron_runs ADD COLUMN run_key TEXT;
ALTER TABLE wasmcron_runs ADD COLUMN run_group TEXT;

-- The views take their triggers along. The new views have other names, so a host of format 1 that is
-- still connected can write no more.
DROP VIEW IF EXISTS wasmcron_do_commit;
DROP VIEW IF EXISTS wasmcron_do_step;

UPDATE wasmcron_format SET version = 2;
