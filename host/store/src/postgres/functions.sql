-- Format 2: the frequent requests. As functions they are planned once per server connection, with no
-- prepared statement for a pooler to lose. Such a plan may be made while the tables are empty, so each
-- statement is written to leave the planner only the one that also suits large tables.

-- In two parts, because an interval is multiplied in floating point.
CREATE OR REPLACE FUNCTION wasmcron_time(micros bigint) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT timestamptz 'epoch' + (micros / 1000000 * interval '1 second' + micros % 1000000 * interval '1 microsecond')
$$;

-- Takes a batch as five tables, a column to an argument, and tells which writes won. `batch.rs`
-- describes them. A record is looked up with `= ANY (ARRAY[..])`, which can only be a probe of the key
-- for each row of the batch in turn; that also takes the locks in the batch's order.
CREATE OR REPLACE FUNCTION wasmcron_commit(
    space text, bodies bytea,
    write_expect bigint[], write_kind text[], write_key text[], write_version bigint[], write_due bigint[],
    write_holder text[], write_start integer[], write_length integer[],
    consumed_write integer[], consumed_kind text[], consumed_key text[],
    item_write integer[], item_kind text[], item_key text[], item_version bigint[], item_due bigint[],
    item_holder text[], item_start integer[], item_length integer[],
    run_write integer[], run_id text[], run_job text[], run_slot bigint[], run_last_slot bigint[], run_count bigint[],
    run_shard bigint[], run_origin text[], run_status text[], run_reason text[], run_due bigint[], run_ended bigint[],
    run_result text[], run_keys text[], run_groups text[], run_attempts jsonb,
    attach_write integer[], attach_run text[], attach_name text[], attach_start integer[], attach_length integer[]
) RETURNS boolean[] LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    created integer[];
    replaced integer[];
    winner integer;
    loser integer;
    won boolean[] := array_fill(false, ARRAY[cardinality(write_key)]);
    runs text[];
BEGIN
    IF array_position(write_expect, NULL) IS NOT NULL THEN
        WITH write AS (
            SELECT * FROM unnest(write_expect, write_kind, write_key, write_version, write_due, write_holder,
                                 write_start, write_length)
                WITH ORDINALITY AS write (expect, kind, key, version, due, holder, start, length, place)
            WHERE expect IS NULL
        ), inserted AS (
            INSERT INTO wasmcron_records (namespace, kind, key, version, due, holder, body)
            SELECT space, kind, key, version, due, holder, substring(bodies, start, length) FROM write
            ON CONFLICT (namespace, kind, key) DO NOTHING
            RETURNING kind, key
        )
        -- `IS TRUE` makes it a hash lookup instead of a join.
        SELECT array_agg(place) INTO created FROM write WHERE ((kind, key) IN (TABLE inserted)) IS TRUE;
    END IF;

    IF consumed_write <> '{}' THEN
        -- The writes' own records are locked first, as in a batch that consumes nothing, so that two do not deadlock.
        PERFORM FROM unnest(write_expect, write_kind, write_key) AS write (expect, kind, key), LATERAL (
            SELECT FROM wasmcron_records AS record
            WHERE record.namespace = space AND record.kind = write.kind AND record.key = write.key
              AND record.version = write.expect
            LIMIT 1 FOR UPDATE) AS locked;
        FOREACH loser IN ARRAY ARRAY(
            SELECT write FROM unnest(consumed_write, consumed_kind, consumed_key) AS consumed (write, kind, key)
            LEFT JOIN LATERAL (
                SELECT record.version FROM wasmcron_records AS record
                WHERE record.namespace = space AND record.kind = consumed.kind AND record.key = consumed.key
                LIMIT 1 FOR UPDATE) AS locked ON true
            WHERE locked.version IS NULL
        ) LOOP
            -- A write that misses a record loses: it takes back what it has created, and can replace nothing.
            IF loser = ANY (created) THEN
                DELETE FROM wasmcron_records
                WHERE namespace = space AND kind = write_kind[loser] AND key = write_key[loser];
                created := array_remove(created, loser);
            END IF;
            write_expect[loser] := NULL;
        END LOOP;
    END IF;

    WITH updated AS (
        UPDATE wasmcron_records AS record
        SET version = write.version, due = write.due, holder = write.holder, body = substring(bodies, start, length)
        FROM (SELECT space AS namespace, generate_series(1, cardinality(write_key)) AS place,
                     unnest(write_expect) AS expect, unnest(write_kind) AS kind, unnest(write_key) AS key,
                     unnest(write_version) AS version, unnest(write_due) AS due, unnest(write_holder) AS holder,
                     unnest(write_start) AS start, unnest(write_length) AS length) AS write
        WHERE record.namespace = ANY (ARRAY[write.namespace]) AND record.kind = write.kind AND record.key = write.key
          AND record.version = write.expect
        RETURNING place
    )
    SELECT array_agg(place) INTO replaced FROM updated;

    FOREACH winner IN ARRAY coalesce(created || replaced, '{}') LOOP
        won[winner] := true;
    END LOOP;

    -- A batch that only creates records, as an enqueue does, carries new items as a rule. Plain inserts store those in
    -- little more than half the time. If one is not new after all, they are undone, and the steps below take over.
    IF replaced IS NULL AND cardinality(array_positions(item_version, NULL)) = cardinality(consumed_write)
        AND 'running' <> ALL (run_status) AND run_write <> '{}'
        AND NOT EXISTS (SELECT FROM wasmcron_running WHERE id = ANY (run_id) AND namespace = space)
    THEN BEGIN
        INSERT INTO wasmcron_records (namespace, kind, key, version, due, holder, body)
        SELECT space, kind, key, version, due, holder, substring(bodies, start, length)
        FROM (SELECT unnest(item_write) AS write, unnest(item_kind) AS kind, unnest(item_key) AS key,
                     unnest(item_version) AS version, unnest(item_due) AS due, unnest(item_holder) AS holder,
                     unnest(item_start) AS start, unnest(item_length) AS length) AS item
        WHERE won[write] AND version IS NOT NULL;
        DELETE FROM wasmcron_records AS record
        USING (SELECT space AS namespace, unnest(consumed_write) AS write, unnest(consumed_kind) AS kind,
                      unnest(consumed_key) AS key) AS consumed
        WHERE record.namespace = ANY (ARRAY[consumed.namespace]) AND record.kind = consumed.kind
          AND record.key = consumed.key AND won[write];
        INSERT INTO wasmcron_history
        SELECT space, id, job, wasmcron_time(slot), wasmcron_time(last_slot), count, shard, origin, status, reason,
               wasmcron_time(due), wasmcron_time(ended), result, run_attempts -> (place - 1), run_key, run_group
        FROM (SELECT generate_series(1, cardinality(run_write)) AS place, unnest(run_write) AS write,
                     unnest(run_id) AS id, unnest(run_job) AS job, unnest(run_slot) AS slot,
                     unnest(run_last_slot) AS last_slot, unnest(run_count) AS count, unnest(run_shard) AS shard,
                     unnest(run_origin) AS origin, unnest(run_status) AS status, unnest(run_reason) AS reason,
                     unnest(run_due) AS due, unnest(run_ended) AS ended, unnest(run_result) AS result,
                     unnest(run_keys) AS run_key, unnest(run_groups) AS run_group) AS run
        WHERE won[write];
        INSERT INTO wasmcron_attachments (namespace, run, name, body)
        SELECT space, run, name, substring(bodies, start, length)
        FROM (SELECT unnest(attach_write) AS write, unnest(attach_run) AS run, unnest(attach_name) AS name,
                     unnest(attach_start) AS start, unnest(attach_length) AS length) AS attach
        WHERE won[write];
        RETURN won;
    EXCEPTION WHEN unique_violation THEN
    END; END IF;

    IF item_write <> '{}' THEN
        WITH item AS (
            SELECT DISTINCT ON (kind COLLATE "C", key COLLATE "C") space AS namespace, *
            FROM unnest(item_write, item_kind, item_key, item_version, item_due, item_holder, item_start, item_length)
                WITH ORDINALITY AS item (write, kind, key, version, due, holder, start, length, place)
            WHERE won[write] ORDER BY kind COLLATE "C", key COLLATE "C", place DESC
        ), deleted AS (
            DELETE FROM wasmcron_records AS record USING item
            WHERE record.namespace = ANY (ARRAY[item.namespace]) AND record.kind = item.kind AND record.key = item.key
              AND item.version IS NULL
        )
        INSERT INTO wasmcron_records (namespace, kind, key, version, due, holder, body)
        SELECT space, kind, key, version, due, holder, substring(bodies, start, length) FROM item
        WHERE version IS NOT NULL
        ON CONFLICT (namespace, kind, key) DO UPDATE
        SET version = excluded.version, due = excluded.due, holder = excluded.holder, body = excluded.body;
    END IF;

    IF run_write <> '{}' THEN
        -- A row is in one of the two tables, so the large one is searched only for those that the small one lacks.
        runs := ARRAY(SELECT id FROM (SELECT unnest(run_write) AS write, unnest(run_id) AS id) AS run WHERE won[write]);
        WITH stopped AS (DELETE FROM wasmcron_running WHERE id = ANY (runs) AND namespace = space RETURNING id)
        SELECT array_agg(id) INTO runs FROM unnest(runs) AS id WHERE id NOT IN (TABLE stopped);
        DELETE FROM wasmcron_history WHERE id = ANY (runs) AND namespace = space;
        WITH run AS (
            SELECT DISTINCT ON (id) space, id, job, wasmcron_time(slot), wasmcron_time(last_slot), count, shard, origin,
                   status, reason, wasmcron_time(due), wasmcron_time(ended), result, run_attempts -> (place - 1),
                   run_key, run_group
            FROM (SELECT generate_series(1, cardinality(run_write)) AS place, unnest(run_write) AS write,
                         unnest(run_id) COLLATE "C" AS id, unnest(run_job) AS job, unnest(run_slot) AS slot,
                         unnest(run_last_slot) AS last_slot, unnest(run_count) AS count, unnest(run_shard) AS shard,
                         unnest(run_origin) AS origin, unnest(run_status) AS status, unnest(run_reason) AS reason,
                         unnest(run_due) AS due, unnest(run_ended) AS ended, unnest(run_result) AS result,
                         unnest(run_keys) AS run_key, unnest(run_groups) AS run_group) AS run
            WHERE won[write] ORDER BY id, place DESC
        ), started AS (
            INSERT INTO wasmcron_running SELECT * FROM run WHERE status = 'running'
        )
        INSERT INTO wasmcron_history SELECT * FROM run WHERE status <> 'running';
    END IF;

    IF attach_write <> '{}' THEN
        runs := ARRAY(SELECT run FROM unnest(attach_write, attach_run, attach_name) AS attach (write, run, name)
                      WHERE won[write] AND name IS NULL);
        DELETE FROM wasmcron_attachments WHERE run = ANY (runs) AND namespace = space;
        INSERT INTO wasmcron_attachments (namespace, run, name, body)
        SELECT DISTINCT ON (run, name) space, run, name, substring(bodies, start, length)
        FROM (SELECT *, max(place) FILTER (WHERE name IS NULL) OVER (PARTITION BY run) AS forgotten
              FROM unnest(attach_write, attach_run, attach_name, attach_start, attach_length)
                  WITH ORDINALITY AS attach (write, run, name, start, length, place)
              WHERE won[write]) AS attach
        WHERE place > coalesce(forgotten, 0) ORDER BY run, name, place DESC
        ON CONFLICT (run, namespace, name) DO UPDATE SET body = excluded.body;
    END IF;
    RETURN won;
END $$;

-- A row's first column says what it is. The row `now` holds the clock as its due time, and as its version
-- the store's format, if the namespace exists. Being STABLE, the function reads from one snapshot.
CREATE OR REPLACE FUNCTION wasmcron_poll(space text, skip bigint, take bigint)
RETURNS TABLE (part text, kind text, key text, version bigint, due bigint, holder text, body bytea)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    clock bigint := extract(epoch FROM clock_timestamp()) * 1000000;
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'the server is a replica';
    END IF;
    RETURN QUERY
        -- Hops through the index from one holder to the next.
        WITH RECURSIVE holders (name) AS (
            (SELECT holder FROM wasmcron_records WHERE namespace = space AND holder IS NOT NULL ORDER BY holder LIMIT 1)
            UNION ALL
            SELECT (SELECT holder FROM wasmcron_records WHERE namespace = space AND holder > name ORDER BY holder LIMIT 1)
            FROM holders WHERE name IS NOT NULL
        )
        (SELECT 'due', kind, key, version, due, holder, body FROM wasmcron_records
         WHERE namespace = space AND due <= clock ORDER BY due OFFSET skip LIMIT take)
        UNION ALL
        SELECT 'lease', kind, key, version, due, holder, body FROM wasmcron_records
        WHERE namespace = space AND kind = 'lease'
        UNION ALL
        SELECT 'holder', NULL, NULL, NULL, NULL, name, NULL FROM holders WHERE name IS NOT NULL
        UNION ALL
        (SELECT 'next', NULL, NULL, NULL, due, NULL, NULL FROM wasmcron_records
         WHERE namespace = space AND due > clock ORDER BY due LIMIT 1)
        UNION ALL
        SELECT 'now', NULL, NULL, max(version), clock, NULL, NULL FROM wasmcron_format
        WHERE EXISTS (SELECT FROM wasmcron_namespaces WHERE name = space);
END $$;
