// The steps are those of ../README.md, and of extras.go.
package main

import (
	"cmp"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"wasmcron"
)

//wasmcron:default schedule = "0 0 1 1 *"
//wasmcron:default retries = 1
//wasmcron:default limits.memory = "200MiB"
func main() { wasmcron.Run(run) }

func run(ctx *wasmcron.Context) (string, error) {
	saved, err := ctx.Checkpoint.Get()
	if err != nil {
		return "", err
	}
	var answers []string
	for line := range strings.Lines(ctx.Input) {
		line, fresh := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "fresh ")
		if fresh && saved != nil {
			answers = append(answers, "resumed")
			continue
		}
		name, rest := cut(line)
		if err := ending(name, rest); err != nil {
			return "", err
		}
		answer, err := step(ctx, name, rest)
		if err != nil {
			answer = "error: " + err.Error()
		}
		answers = append(answers, show(answer))
	}
	return strings.Join(answers, "\n"), nil
}

func ending(name, rest string) error {
	switch name {
	case "fail":
		return errors.New(rest)
	case "no-retry":
		return wasmcron.NoRetry(errors.New(rest))
	case "retry-after":
		wait, message := cut(rest)
		return fmt.Errorf("%w", wasmcron.RetryAfter(milliseconds(wait), errors.New(message)))
	case "crash":
		explode(rest)
	}
	return nil
}

func explode(message string) { panic(message) }

func step(ctx *wasmcron.Context, name, rest string) (any, error) {
	first, others := cut(rest)
	switch name {
	case "context":
		return strings.TrimSpace(fmt.Sprintln(ctx.Job, ctx.Run, ctx.Slot.Format(time.RFC3339Nano), ctx.Slot.UnixMilli(),
			ctx.Attempt, ctx.Fence, ctx.Shard, ctx.Shards, ctx.Host, ctx.Revision, cmp.Or(ctx.Parameter, "-"),
			ctx.Stopping())) + " " + strings.Join(ctx.Args, ","), nil
	case "env":
		return cmp.Or(os.Getenv(rest), "-"), nil
	case "log":
		slog.Debug("debug " + rest)
		slog.Info("info " + rest)
		slog.Warn("warn " + rest)
		slog.Error("error " + rest)
		fmt.Println("printed", rest)
	case "random":
		return rand.Float64(), nil
	case "sleep":
		time.Sleep(milliseconds(rest))
	case "checkpoint-set":
		return "ok", ctx.Checkpoint.Set([]byte(rest))
	case "checkpoint-get":
		return text(ctx.Checkpoint.Get())
	case "checkpoint-revision":
		revision, err := ctx.Checkpoint.Revision()
		return cmp.Or(revision, "-"), err
	case "state-set":
		return "ok", ctx.State.Set(first, []byte(others))
	case "state-get":
		return text(ctx.State.Get(rest))
	case "state-delete":
		return "ok", ctx.State.Delete(rest)
	case "state-bytes":
		if err := ctx.State.Set(rest, []byte{0x00, 0xff, 0x80}); err != nil {
			return nil, err
		}
		return ctx.State.Get(rest)
	case "secret":
		secret, err := ctx.Secret(rest)
		backwards := []rune(secret)
		slices.Reverse(backwards)
		return secret + " " + string(backwards), err
	case "http":
		url, body := cut(others)
		return send(ctx, first, url, strings.NewReader(given(body)))
	case "download":
		response, err := http.Get(rest)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.Copy(io.Discard, response.Body)
	case "enqueue":
		key, others := cut(others)
		at, input := cut(others)
		options := wasmcron.EnqueueOptions{Input: input, Key: given(key)}
		if given(at) != "" {
			options.At = time.UnixMilli(int64(number(at)))
		}
		return ctx.Enqueue(first, options)
	case "replace":
		key, others := cut(others)
		group, input := cut(others)
		return ctx.Enqueue(first, wasmcron.EnqueueOptions{Input: input, Key: given(key), Group: given(group), Replace: true})
	case "key":
		return cmp.Or(ctx.Key, "-") + " " + cmp.Or(ctx.Group, "-"), nil
	case "cancel":
		return "ok", ctx.Cancel(first, others)
	case "progress":
		failed, total := cut(others)
		ctx.Progress(wasmcron.Progress{Done: number(first), Failed: number(failed), Total: number(total)})
	case "more":
		ctx.More()
	default:
		if name, ok := strings.CutPrefix(name, "sql-"); ok {
			return sqlStep(ctx, name, rest)
		}
		if name, ok := strings.CutPrefix(name, "schedule-"); ok {
			return scheduleStep(ctx.Schedules(first), name, others)
		}
		return extraStep(ctx, name, rest)
	}
	return "ok", nil
}

func scheduleStep(schedules wasmcron.Schedules, name, rest string) (any, error) {
	words := strings.SplitN(rest, " ", 4)
	switch name {
	case "set":
		return "ok", schedules.Set(words[0], words[3], wasmcron.ScheduleOptions{Timezone: given(words[1]), Input: given(words[2])})
	case "get":
		found, err := schedules.Get(rest)
		if found == nil {
			return nil, err
		}
		return entry(*found), err
	case "list":
		found, err := schedules.List(wasmcron.ListOptions{Prefix: words[0], After: given(words[1]), Limit: number(words[2])})
		var entries []string
		for _, schedule := range found {
			entries = append(entries, entry(schedule))
		}
		return strings.Join(entries, ";"), err
	case "pause":
		return schedules.Pause(rest)
	case "resume":
		return schedules.Resume(rest)
	case "delete":
		return schedules.Delete(rest)
	}
	return nil, fmt.Errorf("unknown step schedule-%s", name)
}

func entry(s wasmcron.Schedule) string {
	next := "-"
	if !s.Next.IsZero() {
		next = fmt.Sprint(s.Next.UnixMilli())
	}
	return fmt.Sprintf("%s,%s,%s,%s,%t,%s", s.Key, s.Schedule, s.Timezone, cmp.Or(s.Input, "-"), s.Paused, next)
}

func send(ctx *wasmcron.Context, method, url string, body io.Reader) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return "", err
	}
	request.Header.Set("X-Step", "http")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s %s", response.StatusCode, cmp.Or(response.Header.Get("X-Reply"), "-"), reply), err
}

func sqlStep(ctx *wasmcron.Context, name, statement string) (any, error) {
	db := ctx.Database("db")
	execute := func(tx *sql.Tx) error {
		_, err := tx.Exec(statement)
		return err
	}
	switch name {
	case "execute":
		return changed(db.Exec(statement))
	case "parameters":
		return changed(db.Exec(statement, nil, true, 9007199254740993, 1.5, "héllo", []byte{0x00, 0xff}))
	case "query", "positions":
		return table(db.Query(statement))
	case "sum":
		return sum(db.Query(statement))
	case "first":
		var value any
		err := db.QueryRow(statement).Scan(&value, new(any))
		return value, err
	case "arrays":
		return arrays(db, statement)
	case "commit":
		return "ok", db.Transaction(ctx, execute)
	case "rollback":
		return "ok", db.Transaction(ctx, func(tx *sql.Tx) error { return cmp.Or(execute(tx), errors.New("changed my mind")) })
	case "once":
		name, statement = cut(statement)
		if ran, err := db.Once(ctx, name, execute); !ran {
			return "skipped", err
		}
		return "ran", nil
	}
	return nil, fmt.Errorf("unknown step sql-%s", name)
}

func sum(rows *sql.Rows, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var count, sum, value int64
	for rows.Next() {
		if err := rows.Scan(&value, new(any)); err != nil {
			return "", err
		}
		count, sum = count+1, sum+value
	}
	return fmt.Sprint(count, sum), rows.Err()
}

func arrays(db *wasmcron.Database, statement string) (any, error) {
	sent := []any{
		[]*int64{new(int64(1)), nil, new(int64(9007199254740993))}, []string{`a"b`, "NULL"}, [][]int{{1}, {2}},
		[][]byte{{0x00, 0xff}}, []time.Time{time.UnixMilli(1799053200250).UTC()}, time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC),
	}
	got := make([]any, len(sent))
	for i := range got {
		got[i] = reflect.New(reflect.TypeOf(sent[i])).Interface()
	}
	err := db.QueryRow(statement, sent...).Scan(got...)
	for i := range got {
		if value := reflect.ValueOf(got[i]).Elem().Interface(); !reflect.DeepEqual(value, sent[i]) {
			return value, err
		}
	}
	return "ok", err
}

func changed(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func table(rows *sql.Rows, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	var lines []string
	for rows.Next() {
		values, cells := make([]any, len(columns)), make([]string, len(columns))
		for i := range values {
			values[i] = new(any)
		}
		if err := rows.Scan(values...); err != nil {
			return "", err
		}
		for i, value := range values {
			cells[i] = columns[i] + "=" + show(*value.(*any))
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	return strings.Join(lines, ";"), rows.Err()
}

func show(value any) string {
	switch value := value.(type) {
	case nil:
		return "-"
	case []byte:
		return hex.EncodeToString(value)
	}
	return fmt.Sprint(value)
}

func text(value []byte, err error) (any, error) {
	if value == nil {
		return nil, err
	}
	return string(value), err
}

func cut(words string) (first, rest string) {
	first, rest, _ = strings.Cut(words, " ")
	return first, rest
}

func given(word string) string {
	if word == "-" {
		return ""
	}
	return word
}

func number(word string) int {
	n, _ := strconv.Atoi(word)
	return n
}

func milliseconds(word string) time.Duration { return time.Duration(number(word)) * time.Millisecond }
