package main

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"
)

var plainOrigin, tlsOrigin = os.Getenv("HTTP_ORIGIN"), os.Getenv("HTTPS_ORIGIN")

func request(method, url string, headers ...string) *http.Request {
	request := must(http.NewRequest(method, url, nil))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return request
}

func describe(response *http.Response, err error) results {
	check(err)
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	return results{
		"status": response.Status, "length": response.ContentLength, "uncompressed": response.Uncompressed,
		"encoding": response.Header.Get("Content-Encoding"), "body": fmt.Sprintf("%x", sha256.Sum256(body)),
	}
}

// echoed is what the server saw of a request.
func echoed(response *http.Response, err error) results {
	check(err)
	defer response.Body.Close()
	var echo struct {
		Method, Body string
		Headers      map[string]string
	}
	check(json.NewDecoder(response.Body).Decode(&echo))
	delete(echo.Headers, "connection")
	return results{"method": echo.Method, "body": echo.Body, "headers": echo.Headers}
}

func httpClient() results {
	client, all := http.DefaultClient, results{}
	for name, origin := range map[string]string{"http": plainOrigin, "https": tlsOrigin} {
		_, timeout := (&http.Client{Timeout: 50 * time.Millisecond}).Get(origin + "/slow/5000")
		_, broken := io.ReadAll(must(client.Get(origin + "/broken")).Body)
		all[name] = results{
			"get":          echoed(client.Get(origin + "/echo")),
			"post":         echoed(client.Post(origin+"/redirect/307?to=/echo", "text/plain", strings.NewReader("grüß"))),
			"own agent":    echoed(client.Do(request("GET", origin+"/echo", "User-Agent", "report/1", "Range", "bytes=0-"))),
			"gzip":         describe(client.Get(origin + "/gzip")),
			"own encoding": describe(client.Do(request("GET", origin+"/gzip", "Accept-Encoding", "gzip"))),
			"head":         describe(client.Head(origin + "/gzip")),
			"deflate":      describe(client.Get(origin + "/deflate")),
			"timeout":      os.IsTimeout(timeout),
			"broken":       errors.Is(broken, io.ErrUnexpectedEOF),
		}
	}
	_, refused := client.Get("http://" + address("CLOSED_PORT"))
	all["refused"] = errors.Is(refused, syscall.ECONNREFUSED)
	return all
}

// These are built as libraries build theirs, and need no socket.
func ownTransport() results {
	dialer := &net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}
	transports := map[string]*http.Transport{
		"empty": {},
		"clone": http.DefaultTransport.(*http.Transport).Clone(),
		"tuned": {
			Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, ForceAttemptHTTP2: true,
			MaxConnsPerHost: 1, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
		},
		"old dialer":     {Dial: func(network, to string) (net.Conn, error) { return net.DialTimeout(network, to, time.Minute) }},
		"system roots":   {TLSClientConfig: &tls.Config{RootCAs: must(x509.SystemCertPool())}},
		"no compression": {DisableCompression: true},
	}
	all := results{}
	for name, transport := range transports {
		client := &http.Client{Transport: transport}
		all[name] = []any{echoed(client.Get(plainOrigin + "/echo")), describe(client.Get(tlsOrigin + "/gzip"))}
	}
	impatient := &http.Transport{ResponseHeaderTimeout: 50 * time.Millisecond}
	_, err := impatient.RoundTrip(request("GET", plainOrigin+"/slow/5000"))
	all["timeout"] = os.IsTimeout(err)
	return all
}

func ownAuthority() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(os.Getenv("CA_PEM")))
	return pool
}

type countingConn struct {
	net.Conn
	written *int
}

func (c countingConn) Write(bytes []byte) (int, error) {
	*c.written += len(bytes)
	return c.Conn.Write(bytes)
}

// These ask for what the host cannot do, so nothing of it may be passed over.
func ownTLS() results {
	get := func(transport *http.Transport, request *http.Request) any {
		response, err := transport.RoundTrip(request)
		if err != nil {
			return message(err)
		}
		return []any{response.TLS != nil, echoed(response, nil)}
	}
	with := func(config *tls.Config) any {
		return get(&http.Transport{TLSClientConfig: config}, request("GET", tlsOrigin+"/echo"))
	}
	through := func(dial func(context.Context, string, string) (net.Conn, error), url string) any {
		return get(&http.Transport{DialContext: dial}, request("GET", url+"/echo"))
	}
	var dialer net.Dialer
	var written int
	otherHost := request("GET", plainOrigin+"/echo")
	otherHost.Host = "inner.example"
	guard := net.Dialer{Control: func(network, to string, _ syscall.RawConn) error { return errors.New(network + " " + to) }}
	all := results{
		"own authority": with(&tls.Config{RootCAs: ownAuthority(), MinVersion: tls.VersionTLS13}),
		"no authority":  with(&tls.Config{RootCAs: x509.NewCertPool()}),
		"wrong name":    with(&tls.Config{ServerName: "wrong.example"}),
		"unverified":    with(&tls.Config{ServerName: "wrong.example", InsecureSkipVerify: true}),
		"other host":    get(&http.Transport{}, otherHost),
		"guard":         through(guard.DialContext, plainOrigin),
		"late guard": through(func(ctx context.Context, network, to string) (net.Conn, error) {
			conn := must(dialer.DialContext(ctx, network, to))
			if conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
				return nil, errors.Join(errors.New("a private address"), conn.Close())
			}
			return conn, nil
		}, plainOrigin),
		"elsewhere": through(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, network, strings.TrimPrefix(plainOrigin, "http://"))
		}, "http://service.localhost"),
		"wrapped": through(func(ctx context.Context, network, to string) (net.Conn, error) {
			return countingConn{must(dialer.DialContext(ctx, network, to)), &written}, nil
		}, plainOrigin),
	}
	all["written"] = written
	return all
}
