package wasihttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"wasmcron/internal/abi"
)

// Cases of `method`, `scheme` and `header-error`.
const otherMethod, schemeHTTP, schemeHTTPS, forbiddenHeader = 9, 0, 1, 1

// As net/http sends it, unless the request has its own or an empty one.
const userAgent = "Go-http-client/1.1"

// _overlay/net/http calls this for an [http.Transport], through go:linkname.
func roundTripWith(request *http.Request, connect, header time.Duration, disableCompression bool) (*http.Response, error) {
	t := Transport{ConnectTimeout: connect, ResponseHeaderTimeout: header, DisableCompression: disableCompression}
	return t.roundTrip(request)
}

func (t *Transport) roundTrip(request *http.Request) (*http.Response, error) {
	// It ends with the response's body, or with the first failure.
	ctx, end := context.WithCancelCause(request.Context())
	future, body, err := t.send(ctx, request)
	if err != nil {
		end(err)
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	defer dropFuture(future)
	if body != nil {
		go func() {
			if err := body.upload(ctx, request); err != nil {
				end(err)
			}
			body.drop()
		}()
	}

	incoming, err := await(ctx, future)
	if err != nil {
		end(err)
		return nil, withGrant(context.Cause(ctx), request.URL)
	}
	response := loadResponse(ctx, end, request, incoming)
	if t.asksForGzip(request) {
		decompress(response)
	}
	return response, nil
}

// send returns a future-incoming-response, and where to write the request's body if it has one.
func (t *Transport) send(ctx context.Context, request *http.Request) (uint32, *requestBody, error) {
	if err := context.Cause(ctx); err != nil {
		return 0, nil, err
	}
	outgoing, err := t.storeRequest(request)
	if err != nil {
		return 0, nil, err
	}
	var body *requestBody
	if hasBody(request) {
		body = newRequestBody(handleOf(requestTakeBody, outgoing))
	}
	future, err := t.hand(outgoing)
	if err != nil && body != nil {
		body.drop()
	}
	return future, body, err
}

func (t *Transport) hand(outgoing uint32) (uint32, error) {
	options := newOptions()
	optionsSetConnect(options, t.ConnectTimeout > 0, uint64(t.ConnectTimeout))
	optionsSetFirstByte(options, t.ResponseHeaderTimeout > 0, uint64(t.ResponseHeaderTimeout))
	optionsSetBetweenBytes(options, t.ReadTimeout > 0, uint64(t.ReadTimeout))

	reply := abi.Begin()
	defer abi.End()
	if handle(outgoing, true, options, reply); reply.Tag() != 0 {
		return 0, loadErrorCode(reply + 8)
	}
	return (reply + 8).Uint32(), nil
}

func hasBody(request *http.Request) bool { return request.Body != nil && request.Body != http.NoBody }

func (t *Transport) storeRequest(request *http.Request) (uint32, error) {
	url := request.URL
	if url == nil || url.Host == "" || (url.Scheme != "http" && url.Scheme != "https") {
		return 0, errors.New("the URL must begin with http:// or https://, and a host")
	}
	method, path, scheme := cmp.Or(request.Method, http.MethodGet), url.RequestURI(), uint32(schemeHTTP)
	if url.Scheme == "https" {
		scheme = schemeHTTPS
	}
	fields, err := t.storeHeaders(request)
	if err != nil {
		return 0, err
	}
	outgoing := newRequest(fields)
	switch {
	case !utf8.ValidString(method) || requestSetMethod(outgoing, otherMethod, method):
		err = fmt.Errorf("invalid method %q", method)
	case !utf8.ValidString(url.Host) || requestSetAuthority(outgoing, true, url.Host):
		err = fmt.Errorf("invalid host %q", url.Host)
	case !utf8.ValidString(path) || requestSetPath(outgoing, true, path):
		err = errors.New("invalid path or query; escape it with net/url")
	default:
		requestSetScheme(outgoing, true, scheme, "")
		return outgoing, nil
	}
	dropRequest(outgoing)
	return 0, err
}

// The headers that belong to a connection, such as Host and Connection, are the host's to set. They are left out.
func (t *Transport) storeHeaders(request *http.Request) (uint32, error) {
	reply := abi.Begin()
	defer abi.End()
	fields := newFields()
	for name, values := range request.Header {
		if strings.EqualFold(name, "Content-Length") {
			continue
		}
		for _, value := range values {
			if name == "User-Agent" && value == "" {
				continue
			}
			if utf8.ValidString(name) {
				fieldsAppend(fields, name, strings.Trim(value, " \t"), reply)
				if reply.Tag() == 0 || (reply+1).Tag() == forbiddenHeader {
					continue
				}
			}
			dropFields(fields)
			return 0, fmt.Errorf("the header %q has an invalid name or value", name)
		}
	}
	if _, isSet := request.Header["User-Agent"]; !isSet {
		fieldsAppend(fields, "user-agent", userAgent, reply)
	}
	if t.asksForGzip(request) {
		fieldsAppend(fields, "accept-encoding", "gzip", reply)
	}
	if length, known := contentLength(request); known {
		fieldsAppend(fields, "content-length", strconv.FormatInt(length, 10), reply)
	}
	return fields, nil
}

// Many servers want a length from these methods even if there is no body.
func contentLength(request *http.Request) (int64, bool) {
	if hasBody(request) {
		return request.ContentLength, request.ContentLength > 0
	}
	return 0, slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, request.Method)
}

// handleOf calls an import whose result is a handle, and that fails only if it is called twice.
func handleOf(call func(uint32, abi.Address), self uint32) uint32 {
	reply := abi.Begin()
	defer abi.End()
	call(self, reply)
	return (reply + 4).Uint32()
}
