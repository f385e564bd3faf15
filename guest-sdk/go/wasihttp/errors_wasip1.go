package wasihttp

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"syscall"

	"wasmcron/internal/abi"
)

// The cases of `error-code`, in the order of wit/world.wit.
var codes = [...]string{
	"DNS timeout", "DNS error", "destination not found", "destination unavailable", "destination IP prohibited",
	"destination IP unroutable", "connection refused", "connection terminated", "connection timeout",
	"connection read timeout", "connection write timeout", "connection limit reached", "TLS protocol error",
	"TLS certificate error", "TLS alert received", deniedCode, "request length required",
	"wrong request body size", "request method invalid", "request URI invalid", "request URI too long",
	"request headers too large", "request header too large", "request trailers too large",
	"request trailer too large", "response incomplete", "response headers too large", "response header too large",
	"response body too large", "response trailers too large", "response trailer too large",
	"unknown transfer coding", "unknown content coding", "response timeout", "upgrade failed", "protocol error",
	"loop detected", "configuration error", "internal error",
}

const deniedCode, brokenCode, seeLog = "request denied", "the connection broke", "see the attempt's log"

// What net/http's own transport gives for the same failures, for [errors.Is].
var causes = map[string]error{
	"connection refused":    syscall.ECONNREFUSED,
	"connection terminated": io.ErrUnexpectedEOF,
	"response incomplete":   io.ErrUnexpectedEOF,
	brokenCode:              io.ErrUnexpectedEOF,
	deniedCode:              os.ErrPermission,
}

// A hostError is a [net.Error]. Its code has no room for the cause or the fix, so the host logs those.
type hostError struct{ code, detail string }

func (e hostError) Error() string   { return e.code + ": " + e.detail }
func (e hostError) Unwrap() error   { return causes[e.code] }
func (e hostError) Timeout() bool   { return strings.HasSuffix(e.code, "timeout") }
func (e hostError) Temporary() bool { return e.Timeout() }

func loadErrorCode(a abi.Address) error {
	err := hostError{codes[a.Tag()], seeLog}
	if int(a.Tag()) == len(codes)-1 && (a+8).Tag() != 0 {
		err.detail = (a + 8).OptionalText()
	}
	return err
}

func explain(failure uint32, reply abi.Address) error {
	if httpErrorCode(failure, reply); reply.Tag() == 0 {
		return hostError{brokenCode, seeLog}
	}
	return loadErrorCode(reply + 8)
}

// withGrant puts the fix into the refusal of a request.
func withGrant(err error, to *url.URL) error {
	if refusal, ok := err.(hostError); ok && refusal.code == deniedCode {
		refusal.detail = fmt.Sprintf("it is not allowed; put this under [allow] in the job file: http = [%q]", to.Scheme+"://"+to.Host)
		return refusal
	}
	return err
}
