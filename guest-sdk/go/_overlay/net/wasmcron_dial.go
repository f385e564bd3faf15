// The host looks names up, and a refusal says which grant is missing.

package net

import (
	"context"
	"errors"
	"internal/strconv"
	"os"
	"syscall"
	_ "unsafe" // for go:linkname
)

// A notAllowedError is the entry that the job's `allow.tcp` lacks.
type notAllowedError string

func (e notAllowedError) Error() string {
	return `it is not allowed; put this under [allow] in the job file: tcp = ["` + string(e) + `"]`
}

func (notAllowedError) Unwrap() error { return os.ErrPermission }

//wasmcron:replaces dial.go
func (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error) {
	if standIn := d.standIn(network, address); standIn != nil {
		return standIn, nil
	}
	conn, err := d.stdDialContext(ctx, network, address)
	if _, isRefused := errors.AsType[notAllowedError](err); isRefused {
		// A lookup does not know the port, and a socket does not know the name.
		host, service, _ := SplitHostPort(address)
		port, _ := d.resolver().LookupPort(ctx, network, service)
		return nil, &OpError{Op: "dial", Net: network, Err: notAllowedError(JoinHostPort(host, strconv.Itoa(port)))}
	}
	return conn, err
}

//go:linkname hostLookup wasmcron/internal/sockets.Lookup
func hostLookup(ctx context.Context, name string) ([][]byte, error)

//wasmcron:replaces lookup_unix.go
func (r *Resolver) lookupIP(ctx context.Context, network, host string) (addrs []IPAddr, _ error) {
	if r != nil && r.Dial != nil {
		return r.stdLookupIP(ctx, network, host)
	}
	ips, err := hostLookup(ctx, host)
	for _, ip := range ips {
		if version := ipVersion(network); version == 0 || (version == '4') == (len(ip) == IPv4len) {
			addrs = append(addrs, IPAddr{IP: ip})
		}
	}
	switch {
	case err == syscall.EACCES:
		refusal := notAllowedError(host + ":PORT")
		return nil, &DNSError{UnwrapErr: refusal, Err: refusal.Error(), Name: host}
	case err == syscall.EINTR:
		return nil, newDNSError(errServerTemporarilyMisbehaving, host, "")
	case err == syscall.ENOENT || err == syscall.EINVAL || (err == nil && addrs == nil):
		return nil, newDNSError(errNoSuchHost, host, "")
	case err != nil:
		return nil, newDNSError(mapErr(err), host, "")
	}
	return addrs, nil
}

//wasmcron:replaces lookup_unix.go
func (r *Resolver) lookupHost(ctx context.Context, host string) (addrs []string, err error) {
	ips, err := r.lookupIP(ctx, "ip", host)
	for _, ip := range ips {
		addrs = append(addrs, ip.String())
	}
	return addrs, err
}
