// Most dialers of an http.Transport only set timeouts, and then the host can send the request. Others lead somewhere
// else, or guard or wrap the connection. To tell them apart, net/http calls the dialer in a trial.

package net

import (
	"internal/stringslite"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

type dialTrial struct {
	address string
	// What a plain Dialer returned for that address instead of connecting, and its timeout.
	standIn *TCPConn
	timeout time.Duration
	// Whether the dialer asked where the connection leads, as a guard against private addresses does.
	isInspected bool
}

var (
	// By goroutine, since a dialer need not have a context or pass it on.
	dialTrials     sync.Map
	dialTrialCount atomic.Int32
)

// WasmcronTryDialer reports whether all that dial does is to return a plain Dialer's connection to the address. Then
// no connection is made, and it returns that Dialer's timeout. Otherwise it returns what dial does.
func WasmcronTryDialer(address string, dial func() (Conn, error)) (isPlain bool, _ time.Duration, _ Conn, _ error) {
	trial, goroutine := &dialTrial{address: address}, goroutineID()
	dialTrials.Store(goroutine, trial)
	dialTrialCount.Add(1)
	conn, err := dial()
	dialTrialCount.Add(-1)
	dialTrials.Delete(goroutine)
	if trial.standIn == nil {
		return false, 0, conn, err
	}
	if err == nil && conn == Conn(trial.standIn) && !trial.isInspected {
		return true, trial.timeout, nil, nil
	}
	if err == nil {
		conn.Close()
	}
	conn, err = dial()
	return false, 0, conn, err
}

// standIn returns a closed connection if this dial is the plain one that a trial looks for, and otherwise nil.
func (d *Dialer) standIn(network, address string) *TCPConn {
	isPlain := d.Control == nil && d.ControlContext == nil && d.LocalAddr == nil && d.resolver().Dial == nil
	trial := currentTrial()
	if trial == nil || trial.address != address || network != "tcp" || !isPlain {
		return nil
	}
	fd := newHostFD(network)
	fd.laddr, fd.raddr = new(TCPAddr), new(TCPAddr)
	trial.standIn, trial.timeout = &TCPConn{conn{fd}}, d.Timeout
	return trial.standIn
}

//wasmcron:replaces net.go
func (c *conn) RemoteAddr() Addr {
	if trial := currentTrial(); trial != nil {
		trial.isInspected = true
	}
	return c.stdRemoteAddr()
}

func currentTrial() *dialTrial {
	if dialTrialCount.Load() == 0 {
		return nil
	}
	found, _ := dialTrials.Load(goroutineID())
	trial, _ := found.(*dialTrial)
	return trial
}

// A stack trace begins with "goroutine 7 [running]".
func goroutineID() string {
	trace := make([]byte, 32)
	id, _, _ := stringslite.Cut(string(trace[:runtime.Stack(trace, false)]), " [")
	return id
}
