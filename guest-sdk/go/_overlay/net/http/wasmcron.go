// Every Transport sends its requests through the host, which needs only the job's `allow.http`. A request that asks
// for something that the host cannot do goes over a socket as usual, and so needs `allow.tcp`.

package http

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http/internal/ascii"
	"net/url"
	"os"
	"time"
	_ "unsafe" // for go:linkname
)

//go:linkname hostRoundTrip wasmcron/wasihttp.roundTripWith
func hostRoundTrip(request *Request, connect, header time.Duration, disableCompression bool) (*Response, error)

// A hostTransport is also the error by which dial tells getConn to use it.
type hostTransport struct {
	t              *Transport
	connectTimeout time.Duration
}

func (hostTransport) Error() string { return "the host sends this request" }

func (h hostTransport) RoundTrip(request *Request) (*Response, error) {
	return hostRoundTrip(request, h.connectTimeout, h.t.ResponseHeaderTimeout, h.t.DisableCompression)
}

// hostMaySend is the key of a bool in the context of a dial.
type hostMaySend struct{}

// The host takes the place of a connection, as HTTP/2 does. So all that comes before stays as it is.
//
//wasmcron:replaces transport.go
func (t *Transport) getConn(treq *transportRequest, cm connectMethod) (*persistConn, error) {
	obstacle := t.needsSocketFor(treq.Request, cm)
	if obstacle == "" && t.DialContext == nil && t.Dial == nil {
		return &persistConn{t: t, alt: hostTransport{t: t}}, nil
	}
	marked := treq.WithContext(context.WithValue(treq.Context(), hostMaySend{}, obstacle == ""))
	conn, err := t.stdGetConn(&transportRequest{Request: marked, trace: treq.trace, ctx: treq.ctx, cancel: treq.cancel}, cm)
	if host, ok := err.(hostTransport); ok {
		return &persistConn{t: t, alt: host}, nil
	}
	if errors.Is(err, os.ErrPermission) {
		if obstacle == "" {
			obstacle = "a dialer that does more than connect"
		}
		err = fmt.Errorf("a request with %s needs a socket: %w", obstacle, err)
	}
	return conn, err
}

//wasmcron:replaces transport.go
func (t *Transport) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dial := func() (net.Conn, error) { return t.stdDial(ctx, network, address) }
	if ctx.Value(hostMaySend{}) != true {
		return dial()
	}
	isPlain, timeout, conn, err := net.WasmcronTryDialer(address, dial)
	if isPlain {
		return nil, hostTransport{t, timeout}
	}
	return conn, err
}

// needsSocketFor names what the host cannot do for this request, if there is anything.
func (t *Transport) needsSocketFor(request *Request, cm connectMethod) string {
	isTLS := cm.targetScheme == "https"
	switch {
	case cm.proxyURL != nil:
		return "a proxy of its own"
	case request.Method == MethodConnect || request.Header.Get("Upgrade") != "":
		return "an upgrade or a tunnel"
	case len(request.Trailer) > 0:
		return "trailers"
	case request.Host != "" && !ascii.EqualFold(canonicalAddr(&url.URL{Scheme: cm.targetScheme, Host: request.Host}), cm.targetAddr):
		return "a Host other than its URL's"
	case t.Protocols != nil && !t.protocols().HTTP1():
		return "only HTTP/2"
	case isTLS && (t.hasCustomTLSDialer() || !isUsualTLS(t.TLSClientConfig, cm.tlsHost())):
		return "TLS settings of its own"
	}
	return ""
}

// isUsualTLS reports whether the host's TLS does all that the configuration asks for.
func isUsualTLS(c *tls.Config, host string) bool {
	if c == nil {
		return true
	}
	if c.RootCAs != nil {
		if system, err := x509.SystemCertPool(); err != nil || !c.RootCAs.Equal(system) {
			return false
		}
	}
	verifiesAsUsual := !c.InsecureSkipVerify && c.VerifyPeerCertificate == nil && c.VerifyConnection == nil &&
		c.Time == nil && (c.ServerName == "" || c.ServerName == host)
	negotiatesAsUsual := c.MinVersion <= tls.VersionTLS12 && (c.MaxVersion == 0 || c.MaxVersion >= tls.VersionTLS13) &&
		len(c.CipherSuites) == 0 && len(c.CurvePreferences) == 0 && c.EncryptedClientHelloConfigList == nil
	return verifiesAsUsual && negotiatesAsUsual && len(c.Certificates) == 0 && c.GetClientCertificate == nil && c.KeyLogWriter == nil
}
