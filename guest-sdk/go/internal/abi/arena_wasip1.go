package abi

import (
	"sync"
	"unsafe"
)

// The host asks for memory in the middle of an import, when no other import may be called. Go's allocator cannot
// serve that: it may run the collector or the scheduler, and both read the clock. So replies go into an arena outside
// Go's heap, which each call uses anew.

const (
	firstChunkBytes = 128 << 10
	replyBytes      = 72
)

type chunk struct{ start, free, end uintptr }

var (
	// turn is held from Begin to End, since a goroutine can be switched at any function call.
	turn   sync.Mutex
	inCall bool
	// Each chunk adds half to what is held, so these can span the whole address space.
	chunks    [32]chunk
	count     int
	heldBytes uintptr
)

// Begin returns the area for an import's reply. Copy out all that is needed before End.
func Begin() Address {
	turn.Lock()
	inCall = true
	for i := range count {
		chunks[i].free = chunks[i].start
	}
	return Allocate(replyBytes)
}

// End gives back the reply, and all that Allocate returned.
func End() {
	inCall = false
	turn.Unlock()
}

// Allocate returns memory that lasts until End, aligned for any type.
//
//go:nosplit
func Allocate(bytes uintptr) Address {
	bytes = (bytes + 7) &^ 7
	i := 0
	for i < count && chunks[i].end-chunks[i].free < bytes {
		i++
	}
	if i == count {
		size := max(bytes, heldBytes/2, firstChunkBytes)
		start := grow(size)
		chunks[i] = chunk{start, start, start + size}
		count++
		heldBytes += size
	}
	chunks[i].free += bytes
	return Address(chunks[i].free - bytes)
}

// With UTF-8 on both sides the host never resizes, so there is nothing old to copy.
//
//go:wasmexport cabi_realloc
//go:nosplit
func realloc(_, _, _, bytes uint32) Address {
	if !inCall {
		// The WASI adapter's own stack and state, which it asks for once, as the runtime starts.
		return Address(grow(uintptr(bytes)))
	}
	return Allocate(uintptr(bytes))
}

// On the system stack, nothing can grow the stack or switch goroutines.
//
//go:nosplit
func grow(bytes uintptr) (start uintptr) {
	systemstack(func() { start = uintptr(sbrk(bytes)) })
	if start == 0 {
		panic("out of memory")
	}
	return start
}

//go:linkname sbrk runtime.sbrk
func sbrk(bytes uintptr) unsafe.Pointer

//go:linkname systemstack runtime.systemstack
//go:noescape
func systemstack(f func())
