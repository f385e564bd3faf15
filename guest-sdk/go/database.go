package wasmcron

import (
	"context"
	"database/sql"
	"errors"

	"wasmcron/internal/sqldriver"
)

// A Database is a [sql.DB] whose connections are the host's. It need not be closed.
//
// Placeholders are the database's own: $1 on PostgreSQL, ? on MySQL, either on SQLite. Besides the usual types, a
// [encoding/json.Number] is sent as a decimal and a [encoding/json.RawMessage] as JSON. A slice is sent as an array
// where PostgreSQL expects one, and as JSON elsewhere. An array scans into a slice, and a date into a [time.Time].
// Both also scan into a string.
//
// A statement is stopped at its context's deadline.
type Database struct{ *sql.DB }

// Database returns a database, by its name in the job's `allow.sql`. A wrong name fails at the first statement.
func (*Context) Database(name string) *Database {
	return &Database{sql.OpenDB(sqldriver.Connector(name))}
}

// Transaction commits if body returns nil. Otherwise, or if body panics, it rolls back.
func (db *Database) Transaction(ctx context.Context, body func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := body(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Once is a [Database.Transaction] that commits at most once in a run, however many attempts that takes.
// It reports whether this call committed the step. If an earlier one did, it does not call body.
func (db *Database) Once(ctx context.Context, step string, body func(*sql.Tx) error) (bool, error) {
	err := db.Transaction(sqldriver.WithStep(ctx, step), body)
	if errors.Is(err, sqldriver.ErrCommitted) {
		return false, nil
	}
	return err == nil, err
}
