// Package wasihttp sends the requests of net/http through the host, so that they need only the job's `allow.http`.
//
// `wasmcron build` imports it into any handler that uses net/http, and makes every [http.Transport] use it where it
// can. So it is only needed by name to set the host's timeouts.
package wasihttp

import (
	"net/http"
	"time"
)

// A Transport is an [http.RoundTripper]. Bodies stream in both directions, goroutines' requests run side by side, and
// a request ends when its context does. A timeout of 0 is the host's own.
//
// Outside WebAssembly it stands for [http.DefaultTransport], so that unit tests can use net/http/httptest.
type Transport struct {
	// ConnectTimeout bounds connecting.
	ConnectTimeout time.Duration
	// ResponseHeaderTimeout bounds the wait for the response to begin.
	ResponseHeaderTimeout time.Duration
	// ReadTimeout bounds each pause in the response's body.
	ReadTimeout time.Duration
	// DisableCompression keeps it from asking for gzip, and so from decoding it.
	DisableCompression bool
}

// RoundTrip sends one request.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.roundTrip(request)
}
