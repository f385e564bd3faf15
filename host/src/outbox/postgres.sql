CREATE TABLE IF NOT EXISTS wasmcron_outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job text NOT NULL,
    operation text,
    input text,
    run_at timestamptz,
    job_key text,
    run_group text,
    schedule text,
    timezone text,
    traceparent text,
    created_at timestamptz DEFAULT now(),
    error text
);
CREATE TABLE IF NOT EXISTS wasmcron_outbox_identity (
    id integer PRIMARY KEY,
    token text NOT NULL
);
