-- Format 2: the tables. Whatever is compared is binary, so that case, accents and trailing blanks all count.

CREATE TABLE IF NOT EXISTS wasmcron_format (version int PRIMARY KEY) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS wasmcron_namespaces (name varbinary(64) PRIMARY KEY) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS wasmcron_records (
    namespace varbinary(64) NOT NULL,
    kind      varbinary(32) NOT NULL,
    name      varbinary(512) NOT NULL,
    version   bigint, -- NULL only inside a commit
    due       bigint, -- microseconds since the Unix epoch
    holder    varbinary(600),
    body      longblob NOT NULL,
    PRIMARY KEY (namespace, kind, name),
    KEY by_due (namespace, due),
    KEY by_holder (namespace, holder)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Instants are in UTC. With `ended` in an index, pruning reads only the rows that it deletes.
CREATE TABLE IF NOT EXISTS wasmcron_runs (
    namespace varbinary(64) NOT NULL,
    id        varbinary(32) NOT NULL,
    job       varbinary(512) NOT NULL,
    slot      datetime(6) NOT NULL,
    last_slot datetime(6) NOT NULL,
    count     bigint NOT NULL,
    shard     bigint NOT NULL,
    origin    varchar(16) NOT NULL,
    status    varchar(16) NOT NULL,
    reason    varchar(16),
    due       datetime(6),
    ended     datetime(6),
    result    longtext,
    attempts  longtext NOT NULL, -- JSON
    PRIMARY KEY (namespace, id),
    KEY by_status (namespace, status, slot, id),
    KEY by_job (namespace, job, status, slot, id, ended)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS wasmcron_attachments (
    namespace varbinary(64) NOT NULL,
    run       varbinary(32) NOT NULL,
    name      varbinary(512) NOT NULL,
    body      longblob NOT NULL,
    PRIMARY KEY (namespace, run, name)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The next two tables extend those of format 1, because altering a table takes a privilege that hosts do not have.

-- A row for each run that has a key or a group.
CREATE TABLE IF NOT EXISTS wasmcron_run_keys (
    namespace varbinary(64) NOT NULL,
    id        varbinary(32) NOT NULL,
    job       varbinary(512) NOT NULL,
    slot      datetime(6) NOT NULL,
    run_key   varbinary(256),
    run_group varbinary(256),
    PRIMARY KEY (namespace, id),
    KEY by_key (namespace, run_key, job, slot, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- A row for each attachment that is a piece of a log. The server would read a whole body to tell its length.
CREATE TABLE IF NOT EXISTS wasmcron_log_sizes (
    namespace varbinary(64) NOT NULL,
    run       varbinary(32) NOT NULL,
    name      varbinary(512) NOT NULL,
    size      bigint NOT NULL,
    PRIMARY KEY (namespace, run, name)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC
