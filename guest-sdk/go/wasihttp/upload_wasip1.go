package wasihttp

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"wasmcron/internal/abi"
	"wasmcron/internal/wasi"
)

// A requestBody is an outgoing-body and its stream.
type requestBody struct {
	body     uint32
	stream   wasi.Output
	finished bool
}

func newRequestBody(body uint32) *requestBody {
	return &requestBody{body: body, stream: wasi.Output{Handle: handleOf(outgoingBodyWrite, body), Explain: explain}}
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
		}
		if _, err := b.stream.Write(ctx, buffer[:n]); err != nil {
			return nil
		}
		if readErr == io.EOF {
			b.finish()
			return nil
		}
	}
}

func (b *requestBody) finish() {
	reply := abi.Begin()
	defer abi.End()
	b.stream.Drop()
	outgoingBodyFinish(b.body, false, 0, reply)
	b.finished = true
}

// drop breaks off a body that is not finished, so that the server cannot take a part for the whole.
func (b *requestBody) drop() {
	if !b.finished {
		b.stream.Drop()
		dropOutgoingBody(b.body)
	}
}
