package main

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing/iotest"
	"time"

	"wasmcron"
)

// Steps for what only Go has.
func extraStep(ctx *wasmcron.Context, name, rest string) (any, error) {
	first, others := cut(rest)
	switch name {
	case "churn":
		return churn(ctx, number(rest))
	case "together":
		// Each URL is fetched by a goroutine of its own.
		urls := strings.Fields(rest)
		return inParallel(len(urls), func(i int) error {
			_, err := send(ctx, http.MethodGet, urls[i], nil)
			return err
		})
	case "repeat":
		for range number(first) {
			name, rest := cut(others)
			if _, err := step(ctx, name, rest); err != nil {
				return nil, err
			}
		}
		return "ok", nil
	case "impatient":
		_, err := (&http.Client{Timeout: milliseconds(first)}).Get(others)
		return os.IsTimeout(err), nil
	case "upload":
		// Of a length that net/http cannot tell beforehand.
		return send(ctx, http.MethodPost, others, io.MultiReader(strings.NewReader(strings.Repeat("x", number(first)))))
	case "broken-upload":
		return send(ctx, http.MethodPost, rest, iotest.ErrReader(errors.New("the source dried up")))
	case "attributes":
		slog.With("a", 1).WithGroup("g").Warn("two words", "b", "x y")
		log.Print("not UTF-8: \xff")
		return "ok", nil
	case "bad-key":
		return nil, ctx.State.Set("\xff", nil)
	case "deadline":
		how, statement := cut(others)
		return hurry(ctx, milliseconds(first), how, statement)
	case "json-array":
		var numbers []int
		var day sql.NullTime
		err := ctx.Database("db").QueryRow(rest, []int{1, 2}).Scan(&numbers, &day)
		return fmt.Sprint(numbers, " ", day.Time), err
	case "typed-query":
		at := time.Date(2027, 1, 4, 11, 0, 0, 250e6, time.FixedZone("", 7200))
		return table(ctx.Database("db").Query(rest, at, json.Number("-12.50"), json.RawMessage(`{"a":1}`), []byte(nil)))
	}
	return nil, fmt.Errorf("unknown step %s", name)
}

// hurry answers whether the statement failed for its deadline, as the context then also says.
func hurry(attempt *wasmcron.Context, limit time.Duration, how, statement string) (any, error) {
	db := attempt.Database("db")
	ctx, cancel := context.WithTimeout(attempt, limit)
	defer cancel()
	execute := func(tx *sql.Tx) error {
		_, err := tx.Exec(statement)
		return err
	}
	var err error
	switch how {
	case "execute":
		_, err = db.ExecContext(ctx, statement)
	case "query":
		_, err = sum(db.QueryContext(ctx, statement))
	case "transaction":
		err = db.Transaction(ctx, execute)
	case "second-transaction":
		err = db.Transaction(attempt, func(*sql.Tx) error { return db.Transaction(ctx, execute) })
	}
	return errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil, nil
}

// churn reads values of 64 KiB from several goroutines, while the collector runs. It answers whether it did run.
func churn(ctx *wasmcron.Context, reads int) (any, error) {
	const goroutines = 4
	_, err := inParallel(goroutines, func(i int) error {
		key, value := fmt.Sprint("churn", i), bytes.Repeat([]byte{byte(i + 1)}, 64<<10)
		if err := ctx.State.Set(key, value); err != nil {
			return err
		}
		for range reads / goroutines {
			read, err := ctx.State.Get(key)
			runtime.Gosched()
			if err != nil || !bytes.Equal(read, value) {
				return errors.Join(err, errors.New("read another value"))
			}
		}
		return nil
	})
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return memory.NumGC > 10, err
}

func inParallel(count int, work func(int) error) (any, error) {
	var group sync.WaitGroup
	failures := make([]error, count)
	for i := range count {
		group.Go(func() { failures[i] = work(i) })
	}
	group.Wait()
	return "ok", errors.Join(failures...)
}
