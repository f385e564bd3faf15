// In place of Go's pretended network, a TCPConn is one of the host's sockets.

package net

import (
	"context"
	"errors"
	"internal/poll"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	_ "unsafe" // for go:linkname
)

// A hostSocket is the SDK's *sockets.Socket.
type hostSocket interface {
	io.ReadWriteCloser
	CloseRead() error
	CloseWrite() error
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
	SetKeepAlive(bool) error
	SetKeepAliveIdle(time.Duration) error
	SetKeepAliveInterval(time.Duration) error
	SetKeepAliveCount(int) error
	SetReadBuffer(int) error
	SetWriteBuffer(int) error
}

//go:linkname hostConnect wasmcron/internal/sockets.Connect
func hostConnect(ctx context.Context, ip []byte, port int) (socket any, localIP []byte, localPort int, err error)

var (
	// The open sockets by descriptor. Those are negative, so that no system call can take one for a file's.
	hostSockets    sync.Map
	lastDescriptor atomic.Int32
)

func newHostFD(network string) *netFD {
	return &netFD{pfd: poll.FD{Sysfd: int(lastDescriptor.Add(-1))}, net: network, sotype: syscall.SOCK_STREAM}
}

//wasmcron:replaces net_fake.go
func socket(ctx context.Context, network string, _, _, _ int, _ bool, laddr, raddr sockaddr, control func(context.Context, string, string, syscall.RawConn) error) (*netFD, error) {
	remote, _ := raddr.(*TCPAddr)
	if remote == nil {
		return nil, errors.New("a sandbox can only dial TCP: it has no listeners, UDP or Unix sockets")
	}
	if local, _ := laddr.(*TCPAddr); local != nil && (local.Port != 0 || !local.isWildcard()) {
		return nil, errors.New("a sandbox cannot choose its local address")
	}
	ip, exactNetwork := remote.IP.To4(), "tcp4"
	if ip == nil {
		ip, exactNetwork = remote.IP.To16(), "tcp6"
	}
	if ip == nil || remote.Zone != "" || remote.Port != int(uint16(remote.Port)) {
		return nil, &AddrError{Err: "a sandbox needs a host, a valid port and no zone", Addr: remote.String()}
	}
	fd := newHostFD(network)
	if control != nil {
		if err := control(ctx, exactNetwork, remote.String(), newRawConn(fd)); err != nil {
			return nil, err
		}
	}
	opened, localIP, localPort, err := hostConnect(ctx, ip, remote.Port)
	switch {
	case err == syscall.EACCES:
		return nil, notAllowedError(remote.String())
	case err != nil && ctx.Err() != nil:
		return nil, mapErr(ctx.Err())
	case err != nil:
		return nil, os.NewSyscallError("connect", err)
	}
	hostSockets.Store(fd.pfd.Sysfd, opened.(hostSocket))
	fd.setAddr(&TCPAddr{IP: localIP, Port: localPort}, remote)
	return fd, nil
}

// with calls the socket, and gives its error the form that it has on Unix.
func (fd *netFD) with(syscallName string, call func(hostSocket) error) error {
	err := os.ErrClosed
	if open, ok := hostSockets.Load(fd.pfd.Sysfd); ok {
		err = call(open.(hostSocket))
	}
	if err == os.ErrClosed {
		return ErrClosed
	}
	return wrapSyscallError(syscallName, err)
}

//wasmcron:replaces fd_fake.go
func (fd *netFD) Read(p []byte) (n int, err error) {
	err = fd.with("read", func(s hostSocket) error {
		n, err = s.Read(p)
		return err
	})
	return n, err
}

//wasmcron:replaces fd_fake.go
func (fd *netFD) Write(p []byte) (n int, err error) {
	err = fd.with("write", func(s hostSocket) error {
		n, err = s.Write(p)
		return err
	})
	return n, err
}

//wasmcron:replaces fd_fake.go
func (fd *netFD) Close() error {
	defer hostSockets.Delete(fd.pfd.Sysfd)
	return fd.with("close", hostSocket.Close)
}

//wasmcron:replaces fd_fake.go
func (fd *netFD) SetDeadline(t time.Time) error {
	if err := fd.SetReadDeadline(t); err != nil {
		return err
	}
	return fd.SetWriteDeadline(t)
}

//wasmcron:replaces fd_fake.go
func (fd *netFD) SetReadDeadline(t time.Time) error {
	return fd.with("", func(s hostSocket) error { return s.SetReadDeadline(t) })
}

//wasmcron:replaces fd_fake.go
func (fd *netFD) SetWriteDeadline(t time.Time) error {
	return fd.with("", func(s hostSocket) error { return s.SetWriteDeadline(t) })
}

//wasmcron:replaces fd_wasip1.go
func (fd *netFD) closeRead() error {
	return fd.with("shutdown", hostSocket.CloseRead)
}

//wasmcron:replaces fd_wasip1.go
func (fd *netFD) closeWrite() error {
	return fd.with("shutdown", hostSocket.CloseWrite)
}

//wasmcron:replaces sockopt_fake.go
func setReadBuffer(fd *netFD, bytes int) error {
	return fd.with("setsockopt", func(s hostSocket) error { return s.SetReadBuffer(bytes) })
}

//wasmcron:replaces sockopt_fake.go
func setWriteBuffer(fd *netFD, bytes int) error {
	return fd.with("setsockopt", func(s hostSocket) error { return s.SetWriteBuffer(bytes) })
}

//wasmcron:replaces sockopt_fake.go
func setKeepAlive(fd *netFD, enabled bool) error {
	return fd.with("setsockopt", func(s hostSocket) error { return s.SetKeepAlive(enabled) })
}

// The host's sockets never delay.
//
//wasmcron:replaces tcpsockopt_stub.go
func setNoDelay(*netFD, bool) error {
	return nil
}

//wasmcron:replaces tcpsockopt_stub.go
func setKeepAliveIdle(fd *netFD, d time.Duration) error {
	return tuneKeepAlive(fd, hostSocket.SetKeepAliveIdle, d, defaultTCPKeepAliveIdle)
}

//wasmcron:replaces tcpsockopt_stub.go
func setKeepAliveInterval(fd *netFD, d time.Duration) error {
	return tuneKeepAlive(fd, hostSocket.SetKeepAliveInterval, d, defaultTCPKeepAliveInterval)
}

//wasmcron:replaces tcpsockopt_stub.go
func setKeepAliveCount(fd *netFD, n int) error {
	return tuneKeepAlive(fd, hostSocket.SetKeepAliveCount, n, defaultTCPKeepAliveCount)
}

// As KeepAliveConfig says, 0 is the default, and less changes nothing.
func tuneKeepAlive[T int | time.Duration](fd *netFD, set func(hostSocket, T) error, value, usual T) error {
	if value < 0 {
		return nil
	} else if value == 0 {
		value = usual
	}
	return fd.with("setsockopt", func(s hostSocket) error { return set(s, value) })
}
