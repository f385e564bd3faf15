package sockets

import (
	"errors"
	"strings"
	"syscall"

	"wasmcron/internal/abi"
	"wasmcron/internal/wasi"
)

// The cases of `error-code`, in the order of wit/world.wit. The last three are those of a lookup.
var codes = [...]syscall.Errno{
	syscall.EIO, syscall.EACCES, syscall.ENOTSUP, syscall.EINVAL, syscall.ENOMEM, syscall.ETIMEDOUT, syscall.EALREADY,
	syscall.EINVAL, syscall.EAGAIN, syscall.ENOTCONN, syscall.EMFILE, syscall.EADDRNOTAVAIL, syscall.EADDRINUSE,
	syscall.EHOSTUNREACH, syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EMSGSIZE,
	syscall.ENOENT, syscall.EINTR, syscall.EIO,
}

// call makes a call whose reply is a result<T, error-code> with its payload at this offset, and passes that to load.
func call(offset abi.Address, function func(reply abi.Address), load func(payload abi.Address)) error {
	reply := abi.Begin()
	defer abi.End()
	if function(reply); reply.Tag() != 0 {
		return codes[(reply + offset).Tag()]
	}
	if load != nil {
		load(reply + offset)
	}
	return nil
}

// A stream's failure has only words, but libraries look for these errors to decide on a retry.
func explain(failure uint32, reply abi.Address) error {
	cause := wasi.Describe(failure, reply)
	for _, errno := range []syscall.Errno{syscall.ECONNRESET, syscall.EPIPE, syscall.ETIMEDOUT} {
		if strings.Contains(strings.ToLower(cause), strings.ToLower(errno.Error())) {
			return errno
		}
	}
	return errors.New(cause)
}
