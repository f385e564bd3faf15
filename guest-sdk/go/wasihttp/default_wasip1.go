package wasihttp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
)

// The default transport keeps its type, which libraries assert.
func init() {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return
	}
	// Otherwise HTTP/2 claims the scheme https.
	standard.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{}
	standard.RegisterProtocol("http", &Transport{})
	standard.RegisterProtocol("https", &Transport{})
	// A clone keeps this, but not the protocols.
	standard.DialContext = func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("a sandbox has no sockets; use http.DefaultTransport itself, or a wasihttp.Transport")
	}
}
