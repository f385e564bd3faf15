// Package wasmcron is for writing wasmcron handlers. A handler is a main package, built with `wasmcron build`:
//
//	func main() { wasmcron.Run(greet) }
//
//	func greet(ctx *wasmcron.Context) (string, error) {
//		slog.Info("hello", "host", ctx.Host)
//		return "greeted", nil
//	}
//
// The packages log and log/slog write to the attempt's log, net/http reaches what the job's `allow.http` lists,
// and net what its `allow.tcp` does.
//
// All of this also compiles for your own machine, for unit tests. There, a call that needs the host returns an error.
package wasmcron

import (
	"context"
	"os"
	"time"

	"wasmcron/internal/host"
	_ "wasmcron/internal/sockets" // for the standard library to link to
)

// Run calls the handler, and makes what it returns the attempt's outcome: the run's result (up to 64 KiB, or empty for
// none), or why the attempt failed. Call it once, from main. The attempt ends when main returns.
func Run(handler func(*Context) (string, error)) {
	facts := host.Context()
	slot, _ := time.Parse(time.RFC3339Nano, facts.Slot)
	running, done := context.WithCancel(context.Background())
	defer done()
	result, err := handler(&Context{
		Context:   running,
		Job:       facts.Job,
		Run:       facts.Run,
		Slot:      slot,
		Attempt:   int(facts.Attempt),
		Fence:     facts.Fence,
		Shard:     int(facts.Shard),
		Shards:    int(facts.Shards),
		Parameter: facts.Parameter,
		Host:      facts.Host,
		Revision:  facts.Revision,
		Input:     facts.Input,
		Key:       facts.Key,
		Group:     facts.Group,
		Args:      os.Args[1:],
	})
	advise(err)
	host.Answer(result, err)
}
