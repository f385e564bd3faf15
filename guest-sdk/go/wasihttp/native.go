//go:build !wasip1

package wasihttp

import "net/http"

var (
	// Taken now, since the program may put a Transport in its place.
	sockets      = http.DefaultTransport
	uncompressed = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true}
)

func (t *Transport) roundTrip(request *http.Request) (*http.Response, error) {
	if t.DisableCompression {
		return uncompressed.RoundTrip(request)
	}
	return sockets.RoundTrip(request)
}
