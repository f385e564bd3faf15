CREATE TABLE customers (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name          text    NOT NULL,
    active        boolean NOT NULL DEFAULT true,
    daily_cents   bigint  NOT NULL,
    balance_cents bigint  NOT NULL DEFAULT 0
);

CREATE TABLE charges (
    customer_id bigint      NOT NULL REFERENCES customers,
    cents       bigint      NOT NULL,
    due_at      timestamptz NOT NULL,
    run         text        NOT NULL
);
CREATE INDEX ON charges (run);

INSERT INTO customers (name, daily_cents) VALUES ('Ada', 150), ('Grace', 400), ('Edsger', 99);
