//go:build !wasip1

package wasihttp

import "net/http"

// Taken now, since the program may put a Transport in its place.
var sockets = http.DefaultTransport

func (*Transport) roundTrip(request *http.Request) (*http.Response, error) {
	return sockets.RoundTrip(request)
}
