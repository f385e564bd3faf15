package wasihttp

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"wasmcron/internal/abi"
	"wasmcron/internal/wasi"
)

// await returns an incoming-response.
func await(ctx context.Context, future uint32) (uint32, error) {
	if err := futureSubscribe(future).Wait(ctx); err != nil {
		return 0, err
	}
	reply := abi.Begin()
	defer abi.End()
	// An option<result<result<incoming-response, error-code>>>. It is ready, and only taken here.
	if futureGet(future, reply); (reply + 16).Tag() != 0 {
		return 0, loadErrorCode(reply + 24)
	}
	return (reply + 24).Uint32(), nil
}

func loadResponse(ctx context.Context, end context.CancelCauseFunc, request *http.Request, incoming uint32) *http.Response {
	defer dropResponse(incoming)
	status, header := int(responseStatus(incoming)), loadHeaders(incoming)
	length, err := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	if err != nil {
		length = -1
	}
	body := &responseBody{ctx: ctx, end: end, body: handleOf(responseConsume, incoming)}
	body.stream = wasi.Input{Handle: handleOf(incomingBodyStream, body.body), Explain: explain}
	context.AfterFunc(ctx, body.drop)
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", status, http.StatusText(status)),
		StatusCode:    status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		ContentLength: length,
		Body:          body,
		Request:       request,
	}
}

func loadHeaders(incoming uint32) http.Header {
	fields := responseHeaders(incoming)
	defer dropFields(fields)
	reply := abi.Begin()
	defer abi.End()
	fieldsEntries(fields, reply)
	header := http.Header{}
	for _, entry := range abi.List(reply, 16, func(a abi.Address) [2]string { return [2]string{a.Text(), (a + 8).Text()} }) {
		header.Add(entry[0], entry[1])
	}
	return header
}

// A responseBody is an incoming-body and its stream. The cause of its context is what every later Read returns.
type responseBody struct {
	ctx    context.Context
	end    context.CancelCauseFunc
	body   uint32
	stream wasi.Input
	// inUse keeps the stream from being dropped under a Read, which the end of the context cuts short.
	inUse   sync.Mutex
	dropped bool
}

func (b *responseBody) Read(buffer []byte) (int, error) {
	b.inUse.Lock()
	defer b.inUse.Unlock()
	if b.ctx.Err() == nil {
		n, err := b.stream.Read(b.ctx, buffer)
		if err == nil {
			return n, nil
		}
		b.end(err)
	}
	return 0, context.Cause(b.ctx)
}

func (b *responseBody) Close() error {
	b.end(http.ErrBodyReadAfterClose)
	b.drop()
	return nil
}

func (b *responseBody) drop() {
	b.inUse.Lock()
	defer b.inUse.Unlock()
	if !b.dropped {
		b.dropped = true
		b.stream.Drop()
		dropIncomingBody(b.body)
	}
}
