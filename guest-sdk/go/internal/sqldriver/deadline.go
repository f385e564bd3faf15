package sqldriver

import (
	"context"
	"time"
)

// within makes a call that the host ends at the context's deadline. No goroutine runs during a call to the host, so
// nothing else can end the context meanwhile.
func within[T any](ctx context.Context, call func(deadline time.Time) (T, error)) (result T, err error) {
	if err := expired(ctx); err != nil {
		return result, err
	}
	deadline, _ := ctx.Deadline()
	if result, err = call(deadline); err != nil && expired(ctx) != nil {
		err = ctx.Err()
	}
	return result, err
}

// expired is the context's error. Past the deadline it waits for the context's timer, which may not have had a turn.
func expired(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err()
}
