package sqldriver

import (
	"database/sql/driver"
	"errors"
	"io"

	"wasmcron/internal/host"
)

// A statement is not prepared: the host is sent its text each time.
type statement struct {
	conn *conn
	text string
}

func (statement) Close() error  { return nil }
func (statement) NumInput() int { return -1 }

func (s statement) Exec(values []driver.Value) (driver.Result, error) {
	changed, err := host.Execute(s.with(values))
	return result(changed), err
}

func (s statement) Query(values []driver.Value) (driver.Rows, error) {
	columns, cells, err := host.Query(s.with(values))
	return &rows{columns, cells}, err
}

func (s statement) with(values []driver.Value) host.Statement {
	call := host.Statement{Database: s.conn.database, Transaction: s.conn.transaction, Text: s.text}
	for _, value := range values {
		if bytes, ok := value.([]byte); ok && bytes == nil {
			value = nil
		}
		call.Values = append(call.Values, value)
	}
	return call
}

type result int64

func (r result) RowsAffected() (int64, error) { return int64(r), nil }

func (result) LastInsertId() (int64, error) {
	return 0, errors.New("LastInsertId is not supported; query with RETURNING, or LAST_INSERT_ID() in a transaction")
}

type rows struct {
	columns []string
	cells   []any
}

func (r *rows) Columns() []string { return r.columns }
func (r *rows) Close() error      { return nil }

func (r *rows) Next(row []driver.Value) error {
	if len(r.cells) == 0 {
		return io.EOF
	}
	for i := range row {
		row[i] = r.cells[i]
	}
	r.cells = r.cells[len(row):]
	return nil
}
