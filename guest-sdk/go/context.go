package wasmcron

import (
	"context"
	"time"

	"wasmcron/internal/host"
)

// A Context is the attempt that a handler is running in.
//
// As a [context.Context] it is done once the handler has returned. It is not cancelled for a timeout or a lost lease:
// then the host just stops running the handler.
type Context struct {
	context.Context

	// Job is the job's name.
	Job string
	// Run is the run's id. Every attempt of a run sees the same one, so it serves as an idempotency key.
	Run string
	// Slot is the instant at which the run was due, in UTC.
	Slot time.Time
	// Attempt is the attempt's number within the run, from 1.
	Attempt int
	// Fence grows with every attempt. A system that remembers the highest it has seen can refuse older attempts.
	Fence uint64
	// Shard is this run's shard, from 0.
	Shard int
	// Shards is how many shards the slot has.
	Shards int
	// Parameter is this shard's entry, if the job's `shards` is a list.
	Parameter string
	// Host is the name of the host that runs this attempt.
	Host string
	// Revision is the revision of the job that this attempt runs.
	Revision string
	// Input is what the run was given, or empty.
	Input string
	// Key is the key that the run was enqueued under, or the key of its schedule, or empty.
	Key string
	// Group is whose run this is, or empty.
	Group string
	// Args is the job's `args`.
	Args []string

	// Checkpoint is where this run has got to, for a later attempt to resume from.
	Checkpoint Checkpoint
	// State is what the job keeps from run to run.
	State State
}

// Stopping reports whether the host is shutting down. The attempt is cut off when the host's grace period ends.
func (*Context) Stopping() bool { return host.Stopping() }

// Secret returns one of the job's `secrets`. The host masks its value in the log, the error and the result.
func (*Context) Secret(name string) (string, error) { return host.Secret(name) }

// Progress holds totals so far. A Total of 0 is unknown.
type Progress struct{ Done, Failed, Total int }

// Progress reports counts for `wasmcron runs` to show. It is cheap enough to call for every item.
func (*Context) Progress(progress Progress) {
	host.Progress(uint64(max(progress.Done, 0)), uint64(max(progress.Failed, 0)), uint64(max(progress.Total, 0)))
}

// More asks that, if this attempt succeeds, the run go on at once in a fresh sandbox, with its checkpoint.
func (*Context) More() { host.More() }

// EnqueueOptions describes a run. Every field may be left out.
type EnqueueOptions struct {
	// Input has up to 256 KiB.
	Input string
	// At is when the run is due. Without it, now.
	At time.Time
	// The same Key twice is one run. Without one, a call that a later attempt repeats is still one run.
	Key string
	// Replace moves the key's run if that is still waiting, and otherwise gives the key a new run.
	Replace bool
	// Group is whose run it is. Groups take turns, and the job's `per_group` limits each.
	Group string
}

// Enqueue asks for one run of this job, or of one in `allow.jobs`, and returns its id.
func (*Context) Enqueue(job string, options EnqueueOptions) (string, error) {
	var at *uint64
	if !options.At.IsZero() {
		at = new(uint64(max(options.At.UnixMilli(), 0)))
	}
	return host.Enqueue(job, options.Input, at, options.Key, options.Replace, options.Group)
}

// Cancel cancels the job's run that has this key. It is no error if there is none, or if it has ended.
func (*Context) Cancel(job, key string) error { return host.Cancel(job, key) }
