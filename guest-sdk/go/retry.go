package wasmcron

import (
	"errors"
	"time"

	"wasmcron/internal/host"
)

// NoRetry marks a failure that no retry can mend. It returns nil for nil.
func NoRetry(err error) error {
	if err == nil {
		return nil
	}
	return &advice{error: err, never: true}
}

// RetryAfter marks a failure whose retry should wait this long, instead of the job's `backoff`.
// It still needs one of the job's `retries`. It returns nil for nil.
func RetryAfter(wait time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &advice{error: err, wait: max(wait, 0)}
}

type advice struct {
	error
	never bool
	wait  time.Duration
}

func (a *advice) Unwrap() error { return a.error }

// The outermost advice counts.
func advise(err error) {
	switch advice, found := errors.AsType[*advice](err); {
	case !found:
	case advice.never:
		host.RetryNever()
	default:
		host.RetryAfter((uint64(advice.wait) + uint64(time.Millisecond) - 1) / uint64(time.Millisecond))
	}
}
