package wasihttp

import (
	"context"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"wasmcron/internal/abi"
)

// Go's scheduler knows nothing of the host's pollables, and a blocking import stops every goroutine. So one goroutine
// polls for all the others. It blocks only when no other can run, and wakes now and then to let Go's timers fire.

const firstNap, longestNap = time.Millisecond, 20 * time.Millisecond

type pollable uint32

type waiter struct {
	pollable pollable
	ready    chan struct{}
}

var (
	// mutex guards the next two, and keeps a pollable from being dropped while it is polled.
	mutex   sync.Mutex
	waiters []waiter
	polling bool
)

// wait blocks this goroutine until the pollable is ready or the context is done. It drops the pollable.
func (p pollable) wait(ctx context.Context) error {
	me := waiter{p, make(chan struct{}, 1)}
	mutex.Lock()
	waiters = append(waiters, me)
	if !polling {
		polling = true
		go pollForAll()
	}
	mutex.Unlock()

	select {
	case <-me.ready:
	case <-ctx.Done():
	}

	mutex.Lock()
	defer mutex.Unlock()
	waiters = slices.DeleteFunc(waiters, func(other waiter) bool { return other == me })
	dropPollable(p)
	return context.Cause(ctx)
}

func pollForAll() {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	for nap := firstNap; ; {
		runtime.Gosched()
		limit := nap
		if metrics.Read(runnable); runnable[0].Value.Uint64() > 0 {
			limit = 0
		}

		mutex.Lock()
		if len(waiters) == 0 {
			polling = false
			mutex.Unlock()
			return
		}
		if wake(limit) {
			nap = firstNap
		} else {
			nap = min(2*nap, longestNap)
		}
		mutex.Unlock()
	}
}

// wake waits up to the limit for a waiter to be ready, and reports whether one was.
func wake(limit time.Duration) (woke bool) {
	timer := subscribeDuration(uint64(limit))
	defer dropPollable(timer)
	reply := abi.Begin()
	defer abi.End()

	count := len(waiters)
	list := abi.Allocate(uintptr(count+1) * 4)
	for i, waiter := range waiters {
		*abi.At[uint32](list + abi.Address(i)*4) = uint32(waiter.pollable)
	}
	*abi.At[uint32](list + abi.Address(count)*4) = uint32(timer)
	poll(list, uint32(count+1), reply)

	for _, i := range abi.List(reply, 4, abi.Address.Uint32) {
		if int(i) == count {
			continue
		}
		woke = true
		select {
		case waiters[i].ready <- struct{}{}:
		default:
		}
	}
	return woke
}
