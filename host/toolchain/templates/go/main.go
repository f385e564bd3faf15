package main

import (
	"fmt"
	"log/slog"
	"strconv"

	"wasmcron"
)

// Grants and other settings go in a job file, {{name}}.toml, beside go.mod.
//
//wasmcron:default schedule = "@every 1m"
func main() { wasmcron.Run(run) }

func run(ctx *wasmcron.Context) (string, error) {
	saved, err := ctx.State.Get("runs")
	if err != nil {
		return "", err
	}
	runs, _ := strconv.Atoi(string(saved))
	runs++
	if err := ctx.State.Set("runs", []byte(strconv.Itoa(runs))); err != nil {
		return "", err
	}
	slog.Info(fmt.Sprintf("hello from %s, due at %s", ctx.Job, ctx.Slot))
	return fmt.Sprintf("run number %d", runs), nil
}
