-- From format 1 to format 2, once `schema.sql` and `commit.sql` have added their tables and their procedure.
-- Other hosts wait for the lock on the format's row, and then find nothing to do.
START TRANSACTION;
UPDATE wasmcron_format SET version = 2 WHERE version = 1;
SET @is_first = ROW_COUNT() > 0;

-- The new tables have rows only if a dump of format 1 was restored over a store that had been upgraded.
DELETE FROM wasmcron_run_keys WHERE @is_first;
DELETE FROM wasmcron_log_sizes WHERE @is_first;

INSERT INTO wasmcron_log_sizes (namespace, run, name, size)
SELECT namespace, run, name, LENGTH(body) FROM wasmcron_attachments WHERE @is_first AND name LIKE 'log/%';
COMMIT
