// Package sqldriver is a driver for database/sql, over the host's interface `sql`.
// The host owns the real connections, so one of these is only a name and its open transaction.
package sqldriver

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"

	"wasmcron/internal/host"
)

// A Connector is a database's name in the job's `allow.sql`.
type Connector string

func (c Connector) Connect(context.Context) (driver.Conn, error) { return c.Open(string(c)) }
func (c Connector) Driver() driver.Driver                        { return c }
func (Connector) Open(name string) (driver.Conn, error)          { return &conn{database: name}, nil }

type stepKey struct{}

// ErrCommitted is the refusal to begin a step for the second time.
var ErrCommitted = errors.New("the step has already committed")

// WithStep makes BeginTx begin this exactly-once step.
func WithStep(ctx context.Context, step string) context.Context {
	return context.WithValue(ctx, stepKey{}, step)
}

type conn struct {
	database    string
	transaction uint32
}

func (c *conn) Prepare(text string) (driver.Stmt, error) { return statement{c, text}, nil }
func (c *conn) Close() error                             { return nil }
func (c *conn) Begin() (driver.Tx, error)                { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (_ driver.Tx, err error) {
	if options != (driver.TxOptions{}) {
		return nil, errors.New("a transaction takes no options here; on PostgreSQL, execute SET TRANSACTION in it")
	}
	if step, ok := ctx.Value(stepKey{}).(string); !ok {
		c.transaction, err = host.Begin(c.database)
	} else if c.transaction, err = host.Once(c.database, step); err == nil && c.transaction == 0 {
		err = ErrCommitted
	}
	return c, err
}

func (c *conn) Commit() error   { return c.end(host.Commit) }
func (c *conn) Rollback() error { return c.end(host.Rollback) }

func (c *conn) end(how func(uint32) error) error {
	transaction := c.transaction
	c.transaction = 0
	return how(transaction)
}

// Ping tells whether the database is granted and answers.
func (c *conn) Ping(context.Context) error {
	_, _, err := host.Query(host.Statement{Database: c.database, Transaction: c.transaction, Text: "SELECT 1"})
	return err
}

// CheckNamedValue keeps the types that database/sql would turn into plain text or bytes.
func (c *conn) CheckNamedValue(parameter *driver.NamedValue) error {
	if parameter.Name != "" {
		return fmt.Errorf("the parameter %q has a name; pass parameters by position", parameter.Name)
	}
	switch value := parameter.Value.(type) {
	case json.Number:
		parameter.Value = host.Decimal(value)
	case json.RawMessage:
		parameter.Value = nil
		if value != nil {
			parameter.Value = host.JSON(value)
		}
	default:
		return driver.ErrSkip
	}
	return nil
}
