CREATE TABLE IF NOT EXISTS wasmcron_outbox (
    id bigint NOT NULL AUTO_INCREMENT PRIMARY KEY,
    job text NOT NULL,
    operation text,
    input longtext,
    run_at timestamp(6) NULL DEFAULT NULL,
    job_key text,
    run_group text,
    schedule text,
    timezone text,
    traceparent text,
    created_at timestamp(6) NULL DEFAULT CURRENT_TIMESTAMP(6),
    error text
) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
CREATE TABLE IF NOT EXISTS wasmcron_outbox_identity (
    id integer PRIMARY KEY,
    token text NOT NULL
) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
