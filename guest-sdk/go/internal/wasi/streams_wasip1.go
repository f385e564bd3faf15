package wasi

import (
	"context"
	"io"

	"wasmcron/internal/abi"
)

// Explain makes an error of a stream's failure, which is a handle of wasi:io's `error`. It may use the reply.
type Explain func(failure uint32, reply abi.Address) error

// Describe returns the host's words for a failure.
func Describe(failure uint32, reply abi.Address) string {
	errorText(failure, reply)
	return reply.Text()
}

// load returns io.EOF for a stream that is closed.
func (explain Explain) load(streamError, reply abi.Address) error {
	if streamError.Tag() != 0 {
		return io.EOF
	}
	failure := (streamError + 4).Uint32()
	defer dropError(failure)
	return explain(failure, reply)
}

// An Input is an input-stream.
type Input struct {
	Handle  uint32
	Explain Explain
}

// Read blocks this goroutine until there are some bytes, or the context is done.
func (in Input) Read(ctx context.Context, buffer []byte) (n int, err error) {
	for n == 0 && len(buffer) > 0 && err == nil {
		if n, err = in.readSome(buffer); n == 0 && err == nil {
			err = inputSubscribe(in.Handle).Wait(ctx)
		}
	}
	return n, err
}

func (in Input) readSome(buffer []byte) (int, error) {
	reply := abi.Begin()
	defer abi.End()
	if inputRead(in.Handle, uint64(len(buffer)), reply); reply.Tag() != 0 {
		return 0, in.Explain.load(reply+4, reply)
	}
	return copy(buffer, (reply + 4).View()), nil
}

func (in Input) Drop() { dropInput(in.Handle) }

// An Output is an output-stream.
type Output struct {
	Handle  uint32
	Explain Explain
}

// Write blocks this goroutine until the host has taken all the bytes, or the context is done.
func (out Output) Write(ctx context.Context, bytes []byte) (written int, err error) {
	for err = context.Cause(ctx); written < len(bytes) && err == nil; {
		var n int
		if n, err = out.writeSome(bytes[written:]); n == 0 && err == nil {
			err = outputSubscribe(out.Handle).Wait(ctx)
		}
		written += n
	}
	return written, err
}

func (out Output) writeSome(bytes []byte) (int, error) {
	reply := abi.Begin()
	defer abi.End()
	if outputCheckWrite(out.Handle, reply); reply.Tag() != 0 {
		return 0, out.Explain.load(reply+8, reply)
	}
	n := int(min((reply + 8).Uint64(), uint64(len(bytes))))
	if n == 0 {
		return 0, nil
	}
	if outputWrite(out.Handle, abi.Borrow(bytes[:n]), reply); reply.Tag() != 0 {
		return 0, out.Explain.load(reply+4, reply)
	}
	return n, nil
}

func (out Output) Drop() { dropOutput(out.Handle) }
