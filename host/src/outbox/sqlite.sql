CREATE TABLE IF NOT EXISTS wasmcron_outbox (
    id integer PRIMARY KEY AUTOINCREMENT,
    job text NOT NULL,
    operation text,
    input text,
    run_at timestamp,
    job_key text,
    run_group text,
    schedule text,
    timezone text,
    traceparent text,
    created_at timestamp DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now')),
    error text
);
CREATE TABLE IF NOT EXISTS wasmcron_outbox_identity (
    id integer PRIMARY KEY,
    token text NOT NULL
);
