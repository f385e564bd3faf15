package sqldriver

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"time"

	"wasmcron/internal/host"
)

// A statement is not prepared: the host is sent its text each time.
type statement struct {
	conn *conn
	text string
}

func (statement) Close() error  { return nil }
func (statement) NumInput() int { return -1 }

// database/sql calls these two only where the ones with a context are missing.
func (statement) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (statement) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (s statement) ExecContext(ctx context.Context, parameters []driver.NamedValue) (driver.Result, error) {
	changed, err := within(s.conn.sooner(ctx), func(deadline time.Time) (uint64, error) {
		return host.Execute(s.with(parameters), deadline)
	})
	return result(changed), err
}

func (s statement) QueryContext(ctx context.Context, parameters []driver.NamedValue) (driver.Rows, error) {
	ctx = s.conn.sooner(ctx)
	first, err := within(ctx, func(deadline time.Time) (host.Result, error) {
		return host.OpenCursor(s.with(parameters), deadline)
	})
	return &rows{ctx, first}, err
}

func (s statement) with(parameters []driver.NamedValue) host.Statement {
	call := host.Statement{Database: s.conn.database, Transaction: s.conn.transaction, Text: s.text}
	for _, parameter := range parameters {
		if bytes, ok := parameter.Value.([]byte); ok && bytes == nil {
			parameter.Value = nil
		}
		call.Values = append(call.Values, parameter.Value)
	}
	return call
}

type result int64

func (r result) RowsAffected() (int64, error) { return int64(r), nil }

func (result) LastInsertId() (int64, error) {
	return 0, errors.New("LastInsertId is not supported; query with RETURNING, or LAST_INSERT_ID() in a transaction")
}

type rows struct {
	ctx context.Context
	// Its values are those of the present piece that are still to be read.
	result host.Result
}

func (r *rows) Columns() []string { return r.result.Columns }

func (r *rows) Close() error {
	if r.result.Cursor != 0 {
		host.CloseCursor(r.result.Cursor)
	}
	return nil
}

func (r *rows) Next(row []driver.Value) (err error) {
	if len(r.result.Values) == 0 && r.result.Cursor != 0 {
		fetch := func(deadline time.Time) ([]any, error) { return host.Fetch(r.result.Cursor, deadline) }
		if r.result.Values, err = within(r.ctx, fetch); err != nil {
			return err
		}
	}
	if len(r.result.Values) == 0 {
		return io.EOF
	}
	for i := range row {
		row[i] = scannable(r.result.Values[i])
	}
	r.result.Values = r.result.Values[len(row):]
	return nil
}
