PRAGMA journal_mode = WAL;

CREATE TABLE IF NOT EXISTS customers (name text PRIMARY KEY);
CREATE TABLE IF NOT EXISTS appointments (name text PRIMARY KEY, customer text NOT NULL REFERENCES customers, at text NOT NULL);
-- What the jobs have sent. A real application would mail these.
CREATE TABLE IF NOT EXISTS messages (id integer PRIMARY KEY, customer text NOT NULL, text text NOT NULL);
