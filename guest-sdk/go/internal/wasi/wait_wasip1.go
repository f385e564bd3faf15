package wasi

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
	_ "unsafe" // for go:linkname

	"wasmcron/internal/abi"
)

// Go's scheduler knows nothing of the host's pollables, and a blocking import stops every goroutine. So one goroutine
// polls for all the others. It blocks only when no other can run, and only until Go's next timer is due.

// A goroutine can become runnable between the check and the poll, and must not wait long then.
const longestNap = 100 * time.Millisecond

type Pollable uint32

type waiter struct {
	pollable Pollable
	ready    chan struct{}
}

var (
	// mutex guards the next two, and keeps a pollable from being dropped while it is polled.
	mutex   sync.Mutex
	waiters []waiter
	polling bool
)

// Wait blocks this goroutine until the pollable is ready or the context is done. It drops the pollable.
func (p Pollable) Wait(ctx context.Context) error {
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
	for {
		runtime.Gosched()
		mutex.Lock()
		if len(waiters) == 0 {
			polling = false
			mutex.Unlock()
			return
		}
		limit := min(max(time.Duration(nextTimer()-nanotime()), 0), longestNap)
		if othersCanRun() {
			limit = 0
		}
		wake(limit)
		mutex.Unlock()
	}
}

// The package runtime/metrics tells this too, but its initialization would slow the start of every handler.
//
//go:linkname othersCanRun runtime.pollWork
func othersCanRun() bool

// nextTimer is on the clock of nanotime. It is the largest number if there is no timer.
//
//go:linkname nextTimer runtime.timeSleepUntil
func nextTimer() int64

//go:linkname nanotime runtime.nanotime
func nanotime() int64

// wake waits up to the limit for a waiter to be ready.
func wake(limit time.Duration) {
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
		select {
		case waiters[i].ready <- struct{}{}:
		default:
		}
	}
}
