package wasihttp

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"wasmcron/internal/abi"
)

// A requestBody is an outgoing-body and its stream.
type requestBody struct {
	body, stream uint32
	finished     bool
}

func newRequestBody(body uint32) *requestBody {
	return &requestBody{body: body, stream: handleOf(outgoingBodyWrite, body)}
}

// upload returns only the failures of the body itself. A write that fails is the response's to explain: a server may
// answer before it has read everything.
func (b *requestBody) upload(ctx context.Context, request *http.Request) error {
	defer request.Body.Close()
	want, sent := request.ContentLength, int64(0)
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := request.Body.Read(buffer)
		sent += int64(n)
		switch {
		case readErr != nil && readErr != io.EOF:
			return readErr
		case want > 0 && (sent > want || (readErr == io.EOF && sent < want)):
			return fmt.Errorf("the request's ContentLength is %d, but its body has another length", want)
		case b.write(ctx, buffer[:n]) != nil:
			return nil
		case readErr == io.EOF:
			b.finish()
			return nil
		}
	}
}

func (b *requestBody) write(ctx context.Context, bytes []byte) error {
	for len(bytes) > 0 && ctx.Err() == nil {
		n, err := b.writeSome(bytes)
		if err == nil && n == 0 {
			err = outputSubscribe(b.stream).wait(ctx)
		}
		if err != nil {
			return err
		}
		bytes = bytes[n:]
	}
	return ctx.Err()
}

func (b *requestBody) writeSome(bytes []byte) (int, error) {
	reply := abi.Begin()
	defer abi.End()
	if outputCheckWrite(b.stream, reply); reply.Tag() != 0 {
		return 0, loadStreamError(reply+8, reply)
	}
	n := int(min((reply + 8).Uint64(), uint64(len(bytes))))
	if n == 0 {
		return 0, nil
	}
	if outputWrite(b.stream, abi.Borrow(bytes[:n]), reply); reply.Tag() != 0 {
		return 0, loadStreamError(reply+4, reply)
	}
	return n, nil
}

func (b *requestBody) finish() {
	reply := abi.Begin()
	defer abi.End()
	dropOutput(b.stream)
	outgoingBodyFinish(b.body, false, 0, reply)
	b.finished = true
}

// drop breaks off a body that is not finished, so that the server cannot take a part for the whole.
func (b *requestBody) drop() {
	if !b.finished {
		dropOutput(b.stream)
		dropOutgoingBody(b.body)
	}
}
