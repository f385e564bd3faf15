package wasihttp

import (
	"errors"
	"io"
	"strings"

	"wasmcron/internal/abi"
)

// The cases of `error-code`, in the order of wit/world.wit.
var codes = [...]string{
	"DNS timeout", "DNS error", "destination not found", "destination unavailable", "destination IP prohibited",
	"destination IP unroutable", "connection refused", "connection terminated", "connection timeout",
	"connection read timeout", "connection write timeout", "connection limit reached", "TLS protocol error",
	"TLS certificate error", "TLS alert received", "request denied", "request length required",
	"wrong request body size", "request method invalid", "request URI invalid", "request URI too long",
	"request headers too large", "request header too large", "request trailers too large",
	"request trailer too large", "response incomplete", "response headers too large", "response header too large",
	"response body too large", "response trailers too large", "response trailer too large",
	"unknown transfer coding", "unknown content coding", "response timeout", "upgrade failed", "protocol error",
	"loop detected", "configuration error", "internal error",
}

// A hostError is a [net.Error]. Its code has no room for the cause or the fix, so the host logs those.
type hostError struct{ code, detail string }

func (e hostError) Error() string   { return e.code + ": " + e.detail }
func (e hostError) Timeout() bool   { return strings.HasSuffix(e.code, "timeout") }
func (e hostError) Temporary() bool { return e.Timeout() }

func loadErrorCode(a abi.Address) error {
	err := hostError{codes[a.Tag()], "see the attempt's log"}
	if int(a.Tag()) == len(codes)-1 && (a+8).Tag() != 0 {
		err.detail = (a + 8).OptionalText()
	}
	return err
}

// loadStreamError returns io.EOF for a stream that is closed. It overwrites the reply.
func loadStreamError(a, reply abi.Address) error {
	if a.Tag() != 0 {
		return io.EOF
	}
	cause := (a + 4).Uint32()
	defer dropError(cause)
	if httpErrorCode(cause, reply); reply.Tag() == 0 {
		return errors.New("the connection broke: see the attempt's log")
	}
	return loadErrorCode(reply + 8)
}
