package sockets

import (
	"context"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"wasmcron/internal/abi"
	"wasmcron/internal/wasi"
)

// The cases of `shutdown-type`.
const receiving, sending = 0, 1

// A Socket is connected. Its methods behave as a net.Conn's do, but after Close they return os.ErrClosed.
type Socket struct {
	handle uint32
	input  wasi.Input
	output wasi.Output

	// mutex guards closed, and the deadline and the interruption of each direction.
	mutex            sync.Mutex
	closed           bool
	reading, writing direction
}

type direction struct {
	// inUse is held for a whole Read or Write, so that two do not mix and the stream is not dropped under one.
	inUse    sync.Mutex
	deadline time.Time
	// interrupt ends the present wait, if there is one, so that it looks at the deadline and at closed again.
	interrupt context.CancelFunc
}

func (s *Socket) Read(buffer []byte) (n int, err error) {
	err = s.transfer(&s.reading, func(ctx context.Context) (err error) {
		n, err = s.input.Read(ctx, buffer)
		return err
	})
	return n, err
}

func (s *Socket) Write(bytes []byte) (written int, err error) {
	err = s.transfer(&s.writing, func(ctx context.Context) error {
		n, err := s.output.Write(ctx, bytes[written:])
		written += n
		return err
	})
	if err == io.EOF {
		err = syscall.EPIPE
	}
	return written, err
}

// transfer repeats the step for as long as only its context ends it.
func (s *Socket) transfer(d *direction, step func(context.Context) error) error {
	d.inUse.Lock()
	defer d.inUse.Unlock()
	for {
		ctx, done, err := s.nextWait(d)
		if err != nil {
			return err
		}
		err = step(ctx)
		done()
		if err != context.Canceled && err != context.DeadlineExceeded {
			return err
		}
	}
}

func (s *Socket) nextWait(d *direction) (ctx context.Context, _ context.CancelFunc, _ error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case s.closed:
		return nil, nil, os.ErrClosed
	case d.deadline.IsZero():
		ctx, d.interrupt = context.WithCancel(context.Background())
	case time.Now().Before(d.deadline):
		ctx, d.interrupt = context.WithDeadline(context.Background(), d.deadline)
	default:
		return nil, nil, os.ErrDeadlineExceeded
	}
	return ctx, d.interrupt, nil
}

func (d *direction) setDeadline(deadline time.Time) {
	d.deadline = deadline
	if d.interrupt != nil {
		d.interrupt()
	}
}

func (s *Socket) SetReadDeadline(deadline time.Time) error {
	return s.whileOpen(func() { s.reading.setDeadline(deadline) })
}

func (s *Socket) SetWriteDeadline(deadline time.Time) error {
	return s.whileOpen(func() { s.writing.setDeadline(deadline) })
}

func (s *Socket) Close() error {
	err := s.whileOpen(func() {
		s.closed = true
		s.reading.setDeadline(time.Time{})
		s.writing.setDeadline(time.Time{})
	})
	if err != nil {
		return err
	}
	for _, d := range []*direction{&s.reading, &s.writing} {
		d.inUse.Lock()
		defer d.inUse.Unlock()
	}
	s.input.Drop()
	s.output.Drop()
	dropSocket(s.handle)
	return nil
}

func (s *Socket) CloseRead() error  { return change(s, shutdown, receiving) }
func (s *Socket) CloseWrite() error { return change(s, shutdown, sending) }

func (s *Socket) SetKeepAlive(enabled bool) error { return change(s, setKeepAliveEnabled, enabled) }
func (s *Socket) SetKeepAliveIdle(d time.Duration) error {
	return change(s, setKeepAliveIdleTime, uint64(d))
}
func (s *Socket) SetKeepAliveInterval(d time.Duration) error {
	return change(s, setKeepAliveInterval, uint64(d))
}
func (s *Socket) SetKeepAliveCount(count int) error {
	return change(s, setKeepAliveCount, uint32(count))
}
func (s *Socket) SetReadBuffer(bytes int) error {
	return change(s, setReceiveBufferSize, uint64(bytes))
}
func (s *Socket) SetWriteBuffer(bytes int) error { return change(s, setSendBufferSize, uint64(bytes)) }

// change calls a method of the host's socket that takes one value and returns none.
func change[T any](s *Socket, method func(uint32, T, abi.Address), value T) (err error) {
	if closed := s.whileOpen(func() { err = call(1, func(reply abi.Address) { method(s.handle, value, reply) }, nil) }); closed != nil {
		return closed
	}
	return err
}

func (s *Socket) whileOpen(action func()) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed {
		return os.ErrClosed
	}
	action()
	return nil
}
