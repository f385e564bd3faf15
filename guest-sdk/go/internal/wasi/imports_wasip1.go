package wasi

import "wasmcron/internal/abi"

//go:wasmimport wasi:io/poll@0.2.0 poll
func poll(pollables abi.Address, count uint32, reply abi.Address)

//go:wasmimport wasi:io/poll@0.2.0 [resource-drop]pollable
func dropPollable(self Pollable)

//go:wasmimport wasi:clocks/monotonic-clock@0.2.0 subscribe-duration
func subscribeDuration(nanoseconds uint64) Pollable

//go:wasmimport wasi:io/error@0.2.0 [resource-drop]error
func dropError(self uint32)

//go:wasmimport wasi:io/streams@0.2.0 [method]input-stream.read
func inputRead(self uint32, bytes uint64, reply abi.Address)

//go:wasmimport wasi:io/streams@0.2.0 [method]input-stream.subscribe
func inputSubscribe(self uint32) Pollable

//go:wasmimport wasi:io/streams@0.2.0 [resource-drop]input-stream
func dropInput(self uint32)

//go:wasmimport wasi:io/streams@0.2.0 [method]output-stream.check-write
func outputCheckWrite(self uint32, reply abi.Address)

//go:wasmimport wasi:io/streams@0.2.0 [method]output-stream.write
func outputWrite(self uint32, bytes string, reply abi.Address)

//go:wasmimport wasi:io/streams@0.2.0 [method]output-stream.subscribe
func outputSubscribe(self uint32) Pollable

//go:wasmimport wasi:io/streams@0.2.0 [resource-drop]output-stream
func dropOutput(self uint32)

//go:wasmimport wasi:io/error@0.2.0 [method]error.to-debug-string
func errorText(self uint32, reply abi.Address)
