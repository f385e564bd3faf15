package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/smtp"
	"os"
	"slices"
	"syscall"
	"time"
)

// echo writes while it reads, more than the buffers on the way hold, and reports whether all came back.
func echo(conn net.Conn, size int) bool {
	defer conn.Close()
	sent := bytes.Repeat([]byte("0123456789abcdef"), size/16)
	go func() {
		must(conn.Write(sent))
		check(conn.(interface{ CloseWrite() error }).CloseWrite())
	}()
	return bytes.Equal(must(io.ReadAll(conn)), sent)
}

func tcp() results {
	conn := must(net.DialTCP("tcp", nil, must(net.ResolveTCPAddr("tcp", address("ECHO_PORT")))))
	check(errors.Join(conn.SetKeepAlive(true), conn.SetKeepAlivePeriod(time.Minute), conn.SetNoDelay(true), conn.SetReadBuffer(1<<16)))
	read := func() error {
		_, err := conn.Read(make([]byte, 1))
		return err
	}
	check(conn.SetReadDeadline(time.Now().Add(30 * time.Millisecond)))
	late := read()
	// Drivers cancel a query by moving the deadline of a read that is waiting.
	check(conn.SetDeadline(time.Time{}))
	time.AfterFunc(30*time.Millisecond, func() { check(conn.SetDeadline(time.Now())) })
	interrupted := read()
	check(conn.SetDeadline(time.Time{}))
	must(conn.Write([]byte("x")))
	check(read())
	time.AfterFunc(30*time.Millisecond, func() { conn.Close() })
	closed := read()

	// More than an attempt may have open.
	for range 150 {
		check(must(net.Dial("tcp", address("ECHO_PORT"))).Close())
	}
	_, refused := net.Dial("tcp", address("CLOSED_PORT"))
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	_, stopped := new(net.Dialer).DialContext(cancelled, "tcp", address("ECHO_PORT"))
	return results{
		"by name":      echo(must(net.Dial("tcp", "localhost:"+os.Getenv("ECHO_PORT"))), 16<<20),
		"lookup":       slices.Contains(must(net.LookupHost("localhost")), "127.0.0.1"),
		"addresses":    []any{conn.LocalAddr().(*net.TCPAddr).IP, conn.RemoteAddr().String() == address("ECHO_PORT")},
		"late":         []any{message(late), os.IsTimeout(late), errors.Is(interrupted, os.ErrDeadlineExceeded)},
		"closed":       []any{message(closed), errors.Is(closed, net.ErrClosed), message(conn.Close())},
		"refused":      []any{message(refused), errors.Is(refused, syscall.ECONNREFUSED)},
		"stopped dial": errors.Is(stopped, context.Canceled),
	}
}

func secured() results {
	conn := must(tls.Dial("tcp", address("ECHO_TLS_PORT"), nil))
	state := conn.ConnectionState()
	_, wrongName := tls.Dial("tcp", "localhost:"+os.Getenv("ECHO_TLS_PORT"), nil)
	_, unknown := tls.Dial("tcp", address("ECHO_TLS_PORT"), &tls.Config{RootCAs: x509.NewCertPool()})
	old := &tls.Dialer{Config: &tls.Config{RootCAs: ownAuthority(), MaxVersion: tls.VersionTLS12}}
	return results{
		"version": tls.VersionName(state.Version), "subject": state.PeerCertificates[0].Subject.String(),
		"echo": echo(conn, 256<<10), "TLS 1.2": echo(must(old.Dial("tcp", address("ECHO_TLS_PORT"))), 16),
		"wrong name": message(wrongName), "unknown authority": message(unknown),
	}
}

func mail() results {
	const from, text = "job@example.com", "Subject: Report\r\n\r\nGrüße\r\n.a line with a dot\r\n"
	to := os.Getenv("SCRATCH") + "@example.com"
	login := smtp.PlainAuth("", "mailer", "hunter2", "127.0.0.1")
	// This uses STARTTLS, since the server offers it.
	check(smtp.SendMail(address("SMTP_PORT"), login, from, []string{to}, []byte(text)))

	client := must(smtp.NewClient(must(tls.Dial("tcp", address("SMTPS_PORT"), nil)), "127.0.0.1"))
	check(errors.Join(client.Mail(from), client.Rcpt(to)))
	body := must(client.Data())
	must(io.WriteString(body, text))
	check(errors.Join(body.Close(), client.Quit()))

	var delivered []struct{ From, Secure, User, Raw any }
	check(json.NewDecoder(must(http.Get(plainOrigin + "/mail/" + to)).Body).Decode(&delivered))
	refused := smtp.SendMail(address("SMTP_PORT"), nil, from, []string{"refused@example.com"}, []byte(text))
	return results{"first": delivered[0], "second": delivered[1], "refused": message(refused)}
}

// What a job with no `allow.tcp` is told.
func refusals() results {
	_, byName := net.Dial("tcp", "localhost:"+os.Getenv("ECHO_PORT"))
	_, byAddress := net.Dial("tcp", address("ECHO_PORT"))
	_, lookup := net.LookupHost("localhost")
	_, request := http.Get("http://" + address("ECHO_PORT"))
	_, ownTLS := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}).Get(tlsOrigin)
	_, listen := net.Listen("tcp", "127.0.0.1:0")
	_, udp := net.Dial("udp", address("ECHO_PORT"))
	all := results{}
	for name, err := range map[string]error{
		"by name": byName, "by address": byAddress, "lookup": lookup, "request": request, "own TLS": ownTLS, "listen": listen, "udp": udp,
	} {
		all[name] = []any{message(err), errors.Is(err, os.ErrPermission)}
	}
	return all
}
