-- Format 2. Instants are microseconds since the Unix epoch.
-- People open this file with their own tools, so it needs nothing newer than SQLite 3.24.

CREATE TABLE IF NOT EXISTS wasmcron_format (version INTEGER NOT NULL);
INSERT INTO wasmcron_format SELECT 2 WHERE NOT EXISTS (SELECT 1 FROM wasmcron_format);

CREATE TABLE IF NOT EXISTS wasmcron_namespaces (name TEXT NOT NULL PRIMARY KEY) WITHOUT ROWID;

-- The tables below keep their rowid: without it, a search would read the large rows that it passes.
CREATE TABLE IF NOT EXISTS wasmcron_records (
    namespace TEXT NOT NULL,
    kind      TEXT NOT NULL,
    key       TEXT NOT NULL,
    version   INTEGER NOT NULL,
    due       INTEGER,
    holder    TEXT,
    body      BLOB NOT NULL,
    UNIQUE (namespace, kind, key)
);
CREATE INDEX IF NOT EXISTS wasmcron_records_due ON wasmcron_records (namespace, due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS wasmcron_records_holder ON wasmcron_records (namespace, holder) WHERE holder IS NOT NULL;

CREATE TABLE IF NOT EXISTS wasmcron_runs (
    namespace TEXT NOT NULL,
    id        TEXT NOT NULL,
    job       TEXT NOT NULL,
    slot      INTEGER NOT NULL,
    last_slot INTEGER NOT NULL,
    count     INTEGER NOT NULL,
    shard     INTEGER NOT NULL,
    origin    TEXT NOT NULL,
    status    TEXT NOT NULL,
    reason    TEXT,
    due       INTEGER,
    ended     INTEGER,
    result    TEXT,
    attempts  TEXT NOT NULL, -- a JSON array
    run_key   TEXT,
    run_group TEXT,
    UNIQUE (namespace, id)
);
-- A query for any status merges one range per status. With `ended`, pruning reads no rows.
CREATE INDEX IF NOT EXISTS wasmcron_runs_status ON wasmcron_runs (namespace, status, slot, id);
CREATE INDEX IF NOT EXISTS wasmcron_runs_job ON wasmcron_runs (namespace, job, status, slot, id, ended);
CREATE INDEX IF NOT EXISTS wasmcron_runs_key ON wasmcron_runs (namespace, run_key, job, slot, id)
    WHERE run_key IS NOT NULL;

CREATE TABLE IF NOT EXISTS wasmcron_attachments (
    namespace TEXT NOT NULL,
    run       TEXT NOT NULL,
    name      TEXT NOT NULL,
    body      BLOB NOT NULL,
    UNIQUE (namespace, run, name)
);

-- The two views hold nothing. They are procedures, called by inserting a row, and they let one
-- statement change several tables.

-- Takes, in order, those steps whose write is among the winners.
CREATE VIEW IF NOT EXISTS wasmcron_call_commit AS
SELECT NULL AS namespace, NULL AS winners, NULL AS steps, NULL AS bodies WHERE 0;

-- Takes one step.
CREATE VIEW IF NOT EXISTS wasmcron_call_step AS
SELECT NULL AS namespace, NULL AS verb, NULL AS fields, NULL AS body WHERE 0;

CREATE TRIGGER IF NOT EXISTS wasmcron_commit INSTEAD OF INSERT ON wasmcron_call_commit BEGIN
    INSERT INTO wasmcron_call_step
    SELECT NEW.namespace, json_extract(step.value, '$.verb'), step.value,
           substr(NEW.bodies, json_extract(step.value, '$.start'), json_extract(step.value, '$.length'))
    FROM json_each(NEW.steps) AS step
    WHERE json_extract(step.value, '$.write') IN (SELECT value FROM json_each(NEW.winners));
END;

CREATE TRIGGER IF NOT EXISTS wasmcron_put INSTEAD OF INSERT ON wasmcron_call_step WHEN NEW.verb = 'put' BEGIN
    INSERT INTO wasmcron_records (namespace, kind, key, version, due, holder, body)
    VALUES (NEW.namespace, json_extract(NEW.fields, '$.kind'), json_extract(NEW.fields, '$.key'),
            json_extract(NEW.fields, '$.version'), json_extract(NEW.fields, '$.due'),
            json_extract(NEW.fields, '$.holder'), NEW.body)
    ON CONFLICT (namespace, kind, key) DO UPDATE
    SET version = excluded.version, due = excluded.due, holder = excluded.holder, body = excluded.body;
END;

CREATE TRIGGER IF NOT EXISTS wasmcron_delete INSTEAD OF INSERT ON wasmcron_call_step WHEN NEW.verb = 'delete' BEGIN
    DELETE FROM wasmcron_records
    WHERE namespace = NEW.namespace
      AND kind = json_extract(NEW.fields, '$.kind') AND key = json_extract(NEW.fields, '$.key');
END;

CREATE TRIGGER IF NOT EXISTS wasmcron_history INSTEAD OF INSERT ON wasmcron_call_step WHEN NEW.verb = 'history' BEGIN
    INSERT INTO wasmcron_runs
        (namespace, id, job, slot, last_slot, count, shard, origin, status, reason, due, ended, result, attempts,
         run_key, run_group)
    VALUES (NEW.namespace, json_extract(NEW.fields, '$.id'), json_extract(NEW.fields, '$.job'),
            json_extract(NEW.fields, '$.slot'), json_extract(NEW.fields, '$.last_slot'),
            json_extract(NEW.fields, '$.count'), json_extract(NEW.fields, '$.shard'),
            json_extract(NEW.fields, '$.origin'), json_extract(NEW.fields, '$.status'),
            json_extract(NEW.fields, '$.reason'), json_extract(NEW.fields, '$.due'),
            json_extract(NEW.fields, '$.ended'), json_extract(NEW.fields, '$.result'), CAST(NEW.body AS TEXT),
            json_extract(NEW.fields, '$.key'), json_extract(NEW.fields, '$.group'))
    ON CONFLICT (namespace, id) DO UPDATE
    SET job = excluded.job, slot = excluded.slot, last_slot = excluded.last_slot, count = excluded.count,
        shard = excluded.shard, origin = excluded.origin, status = excluded.status, reason = excluded.reason,
        due = excluded.due, ended = excluded.ended, result = excluded.result, attempts = excluded.attempts,
        run_key = excluded.run_key, run_group = excluded.run_group;
END;

CREATE TRIGGER IF NOT EXISTS wasmcron_forget INSTEAD OF INSERT ON wasmcron_call_step WHEN NEW.verb = 'forget' BEGIN
    DELETE FROM wasmcron_runs WHERE namespace = NEW.namespace AND id = json_extract(NEW.fields, '$.run');
    DELETE FROM wasmcron_attachments WHERE namespace = NEW.namespace AND run = json_extract(NEW.fields, '$.run');
END;

CREATE TRIGGER IF NOT EXISTS wasmcron_attach INSTEAD OF INSERT ON wasmcron_call_step WHEN NEW.verb = 'attach' BEGIN
    INSERT INTO wasmcron_attachments (namespace, run, name, body)
    VALUES (NEW.namespace, json_extract(NEW.fields, '$.run'), json_extract(NEW.fields, '$.name'), NEW.body)
    ON CONFLICT (namespace, run, name) DO UPDATE SET body = excluded.body;
END;

CREATE TRIGGER IF NOT EXISTS wasmcron_drop_log INSTEAD OF INSERT ON wasmcron_call_step WHEN NEW.verb = 'drop-log' BEGIN
    DELETE FROM wasmcron_attachments
    WHERE namespace = NEW.namespace AND run = json_extract(NEW.fields, '$.run') AND name >= 'log/' AND name < 'log0';
    INSERT INTO wasmcron_attachments (namespace, run, name, body)
    VALUES (NEW.namespace, json_extract(NEW.fields, '$.run'), 'log-dropped', x'')
    ON CONFLICT (namespace, run, name) DO UPDATE SET body = excluded.body;
END;
