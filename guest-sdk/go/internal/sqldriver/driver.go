// Package sqldriver is a driver for database/sql, over the host's interface `sql`.
// The host owns the real connections, so one of these is only a name and its open transaction.
package sqldriver

import (
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"time"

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
	// The open transaction's context.
	begunWith context.Context
}

func (c *conn) Prepare(text string) (driver.Stmt, error) { return statement{c, text}, nil }
func (c *conn) Close() error                             { return nil }
func (c *conn) Begin() (driver.Tx, error)                { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (_ driver.Tx, err error) {
	if options != (driver.TxOptions{}) {
		return nil, errors.New("a transaction takes no options here; on PostgreSQL, execute SET TRANSACTION in it")
	}
	step, isStep := ctx.Value(stepKey{}).(string)
	c.transaction, err = within(ctx, func(deadline time.Time) (uint32, error) {
		if isStep {
			return host.Once(c.database, step, deadline)
		}
		return host.Begin(c.database, deadline)
	})
	switch {
	case err != nil:
		return nil, err
	case c.transaction == 0:
		return nil, ErrCommitted
	}
	c.begunWith = ctx
	return c, nil
}

func (c *conn) Commit() error {
	if err := expired(c.begunWith); err != nil {
		return cmp.Or(err, c.Rollback())
	}
	return c.end(host.Commit)
}

func (c *conn) Rollback() error { return c.end(host.Rollback) }

func (c *conn) end(how func(uint32) error) error {
	transaction := c.transaction
	c.transaction, c.begunWith = 0, nil
	return how(transaction)
}

// sooner returns a statement's context, or its transaction's if that has the earlier deadline.
func (c *conn) sooner(ctx context.Context) context.Context {
	if c.begunWith == nil {
		return ctx
	}
	own, hasOwn := ctx.Deadline()
	if outer, hasOuter := c.begunWith.Deadline(); hasOuter && (!hasOwn || outer.Before(own)) {
		return c.begunWith
	}
	return ctx
}

// Ping tells whether the database is granted and answers.
func (c *conn) Ping(ctx context.Context) error {
	_, err := statement{c, "SELECT 1"}.ExecContext(ctx, nil)
	return err
}

// CheckNamedValue keeps the types that database/sql would turn into plain text or bytes, or refuse.
func (c *conn) CheckNamedValue(parameter *driver.NamedValue) (err error) {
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
		list, ok := asList(value)
		if !ok {
			return driver.ErrSkip
		}
		parameter.Value, err = arrayParameter(list)
	}
	return err
}
