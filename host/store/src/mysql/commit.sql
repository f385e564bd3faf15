-- Format 2: a batch of writes. `batch.rs` describes the arguments. The reply has a 1 or a 0 for each write.
--
-- It is a procedure so that the transaction ends on the server even if a statement fails. Every row is
-- reached by its whole primary key, in the order of the arguments, so nothing else is locked.
-- JSON_TABLE cuts a long value off in silence, so its columns are wider than the tables', which refuse one.
-- Its name has the format in it, because replacing a procedure takes a privilege that hosts may not have.
CREATE PROCEDURE wasmcron_commit_2(
    space varbinary(64), bytes longblob,
    writes longtext CHARACTER SET utf8mb4, consumed longtext CHARACTER SET utf8mb4,
    deleted longtext CHARACTER SET utf8mb4, forgotten longtext CHARACTER SET utf8mb4,
    unkeyed longtext CHARACTER SET utf8mb4, records longtext CHARACTER SET utf8mb4,
    runs longtext CHARACTER SET utf8mb4, run_keys longtext CHARACTER SET utf8mb4,
    attachments longtext CHARACTER SET utf8mb4
) SQL SECURITY INVOKER
BEGIN
    DECLARE won, losers longblob;
    DECLARE epoch datetime(6) DEFAULT '1970-01-01';
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;

    -- The server itself lets an administrator write to a replica.
    IF CAST(@@global.read_only AS BINARY) NOT IN ('0', 'OFF') THEN
        SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1290, MESSAGE_TEXT = 'the server is read-only';
    END IF;
    START TRANSACTION;

    -- A key without a row cannot be locked, so it gets a stand-in. Its write wins, and replaces or deletes that.
    INSERT INTO wasmcron_records (namespace, kind, name, body)
    SELECT space, given.kind, UNHEX(given.name), ''
    FROM JSON_TABLE(writes, '$[*]' COLUMNS (
        kind varbinary(32) PATH '$[0]', name varbinary(1280) PATH '$[1]', expect bigint PATH '$[2]'
    )) AS given
    WHERE given.expect IS NULL
    ON DUPLICATE KEY UPDATE version = wasmcron_records.version;

    SELECT GROUP_CONCAT(IF(record.version <=> given.expect, '1', '0') ORDER BY given.place SEPARATOR '') INTO won
    FROM JSON_TABLE(writes, '$[*]' COLUMNS (
        kind varbinary(32) PATH '$[0]', name varbinary(1280) PATH '$[1]', expect bigint PATH '$[2]',
        place int PATH '$[3]'
    )) AS given
    LEFT JOIN wasmcron_records AS record FORCE INDEX (PRIMARY)
        ON record.namespace = space AND record.kind = given.kind AND record.name = UNHEX(given.name)
    FOR UPDATE /*!80000 OF record */; -- MySQL needs the name, and MariaDB skips it

    IF consumed <> '[]' THEN
        SELECT GROUP_CONCAT(IF(record.version IS NULL, given.place, NULL)) INTO losers
        FROM JSON_TABLE(consumed, '$[*]' COLUMNS (
            place int PATH '$[0]', kind varbinary(32) PATH '$[1]', name varbinary(1280) PATH '$[2]'
        )) AS given
        LEFT JOIN wasmcron_records AS record FORCE INDEX (PRIMARY)
            ON record.namespace = space AND record.kind = given.kind AND record.name = UNHEX(given.name)
        FOR UPDATE /*!80000 OF record */;
    END IF;

    -- A write that misses a record which it consumes has lost after all, and takes its stand-in back.
    IF losers IS NOT NULL THEN
        DELETE record
        FROM JSON_TABLE(writes, '$[*]' COLUMNS (
            kind varbinary(32) PATH '$[0]', name varbinary(1280) PATH '$[1]', place int PATH '$[3]'
        )) AS given
        STRAIGHT_JOIN wasmcron_records AS record FORCE INDEX (PRIMARY)
            ON record.namespace = space AND record.kind = given.kind AND record.name = UNHEX(given.name)
        WHERE record.version IS NULL AND FIND_IN_SET(given.place, losers);

        SELECT GROUP_CONCAT(IF(FIND_IN_SET(place, losers), '0', SUBSTRING(won, place, 1)) ORDER BY place SEPARATOR '')
        INTO won FROM JSON_TABLE(writes, '$[*]' COLUMNS (place int PATH '$[3]')) AS given;
    END IF;

    DELETE record
    FROM JSON_TABLE(deleted, '$[*]' COLUMNS (
        place int PATH '$[0]', kind varbinary(32) PATH '$[1]', name varbinary(1280) PATH '$[2]'
    )) AS given
    STRAIGHT_JOIN wasmcron_records AS record FORCE INDEX (PRIMARY)
        ON record.namespace = space AND record.kind = given.kind AND record.name = UNHEX(given.name)
    WHERE SUBSTRING(won, given.place, 1) = '1';

    DELETE run, keyed, attachment, piece
    FROM JSON_TABLE(forgotten, '$[*]' COLUMNS (place int PATH '$[0]', id varbinary(80) PATH '$[1]')) AS given
    LEFT JOIN wasmcron_runs AS run FORCE INDEX (PRIMARY) ON run.namespace = space AND run.id = UNHEX(given.id)
    LEFT JOIN wasmcron_run_keys AS keyed FORCE INDEX (PRIMARY) ON keyed.namespace = space AND keyed.id = UNHEX(given.id)
    LEFT JOIN wasmcron_attachments AS attachment FORCE INDEX (PRIMARY)
        ON attachment.namespace = space AND attachment.run = UNHEX(given.id)
    LEFT JOIN wasmcron_log_sizes AS piece FORCE INDEX (PRIMARY)
        ON piece.namespace = space AND piece.run = attachment.run AND piece.name = attachment.name
    WHERE SUBSTRING(won, given.place, 1) = '1';

    REPLACE INTO wasmcron_records (namespace, kind, name, version, due, holder, body)
    SELECT space, kind, UNHEX(name), version, due, UNHEX(holder), SUBSTRING(bytes, body, body_length)
    FROM JSON_TABLE(records, '$[*]' COLUMNS (
        place int PATH '$[0]', kind varbinary(32) PATH '$[1]', name varbinary(1280) PATH '$[2]',
        version bigint PATH '$[3]', due bigint PATH '$[4]', holder varbinary(1280) PATH '$[5]',
        body int PATH '$[6]', body_length int PATH '$[7]'
    )) AS given
    WHERE SUBSTRING(won, place, 1) = '1';

    REPLACE INTO wasmcron_runs (
        namespace, id, job, slot, last_slot, count, shard, origin, status, reason, due, ended, result, attempts)
    SELECT space, UNHEX(id), UNHEX(job), epoch + INTERVAL slot MICROSECOND, epoch + INTERVAL last_slot MICROSECOND,
           count, shard, origin, status, reason, epoch + INTERVAL due MICROSECOND, epoch + INTERVAL ended MICROSECOND,
           SUBSTRING(bytes, result, result_length), SUBSTRING(bytes, attempts, attempts_length)
    FROM JSON_TABLE(runs, '$[*]' COLUMNS (
        place int PATH '$[0]', id varbinary(80) PATH '$[1]', job varbinary(1280) PATH '$[2]',
        slot bigint PATH '$[3]', last_slot bigint PATH '$[4]', count bigint PATH '$[5]', shard bigint PATH '$[6]',
        origin varbinary(16) PATH '$[7]', status varbinary(16) PATH '$[8]', reason varbinary(16) PATH '$[9]',
        due bigint PATH '$[10]', ended bigint PATH '$[11]', result int PATH '$[12]', result_length int PATH '$[13]',
        attempts int PATH '$[14]', attempts_length int PATH '$[15]'
    )) AS given
    WHERE SUBSTRING(won, place, 1) = '1';

    IF unkeyed <> '[]' THEN
        DELETE keyed
        FROM JSON_TABLE(unkeyed, '$[*]' COLUMNS (place int PATH '$[0]', id varbinary(80) PATH '$[1]')) AS given
        STRAIGHT_JOIN wasmcron_run_keys AS keyed FORCE INDEX (PRIMARY)
            ON keyed.namespace = space AND keyed.id = UNHEX(given.id)
        WHERE SUBSTRING(won, given.place, 1) = '1';
    END IF;

    IF run_keys <> '[]' THEN
        REPLACE INTO wasmcron_run_keys (namespace, id, job, slot, run_key, run_group)
        SELECT space, UNHEX(id), UNHEX(job), epoch + INTERVAL slot MICROSECOND, UNHEX(run_key), UNHEX(run_group)
        FROM JSON_TABLE(run_keys, '$[*]' COLUMNS (
            place int PATH '$[0]', id varbinary(80) PATH '$[1]', job varbinary(1280) PATH '$[2]',
            slot bigint PATH '$[3]', run_key varbinary(640) PATH '$[4]', run_group varbinary(640) PATH '$[5]'
        )) AS given
        WHERE SUBSTRING(won, place, 1) = '1';
    END IF;

    REPLACE INTO wasmcron_attachments (namespace, run, name, body)
    SELECT space, UNHEX(run), UNHEX(name), SUBSTRING(bytes, body, body_length)
    FROM JSON_TABLE(attachments, '$[*]' COLUMNS (
        place int PATH '$[0]', run varbinary(80) PATH '$[1]', name varbinary(1280) PATH '$[2]',
        body int PATH '$[3]', body_length int PATH '$[4]'
    )) AS given
    WHERE SUBSTRING(won, place, 1) = '1';

    IF attachments <> '[]' THEN
        REPLACE INTO wasmcron_log_sizes (namespace, run, name, size)
        SELECT space, UNHEX(run), UNHEX(name), body_length
        FROM JSON_TABLE(attachments, '$[*]' COLUMNS (
            place int PATH '$[0]', run varbinary(80) PATH '$[1]', name varbinary(1280) PATH '$[2]',
            body_length int PATH '$[4]'
        )) AS given
        WHERE SUBSTRING(won, place, 1) = '1' AND UNHEX(name) LIKE 'log/%';
    END IF;

    COMMIT;
    SELECT COALESCE(won, '');
END
