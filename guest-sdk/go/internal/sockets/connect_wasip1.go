package sockets

import (
	"context"
	"encoding/binary"
	"syscall"
	"unicode/utf8"

	"wasmcron/internal/abi"
	"wasmcron/internal/wasi"
)

// The cases of `ip-address-family`, and of the variants that hold an address.
const ipv4, ipv6 = 0, 1

// Lookup returns a name's addresses, of 4 or 16 bytes. The error is EACCES for a name that the job does not allow,
// ENOENT for one that does not exist, and EINTR for a failure that may pass.
func Lookup(ctx context.Context, name string) (addresses [][]byte, err error) {
	if !utf8.ValidString(name) {
		return nil, syscall.ENOENT
	}
	network := instanceNetwork()
	defer dropNetwork(network)
	var lookup uint32
	start := func(reply abi.Address) { resolveAddresses(network, name, reply) }
	if err := call(4, start, func(handle abi.Address) { lookup = handle.Uint32() }); err != nil {
		return nil, err
	}
	defer dropLookup(lookup)
	for more := true; more && err == nil; {
		err = call(2, func(reply abi.Address) { lookupNext(lookup, reply) }, func(option abi.Address) {
			if more = option.Tag() != 0; more {
				addresses = append(addresses, loadIP((option+2).Tag(), option+4))
			}
		})
		if err == syscall.EAGAIN {
			err = lookupSubscribe(lookup).Wait(ctx)
		}
	}
	return addresses, err
}

// Connect returns a *Socket, and its own address. The error is EACCES for an address that the job does not allow.
func Connect(ctx context.Context, ip []byte, port int) (_ any, localIP []byte, localPort int, err error) {
	family, parts := uint32(ipv4), [10]uint32{}
	if len(ip) == 4 {
		for i, part := range ip {
			parts[i] = uint32(part)
		}
	} else {
		family = ipv6
		for i := range 8 {
			parts[1+i] = uint32(binary.BigEndian.Uint16(ip[2*i:]))
		}
	}
	s := new(Socket)
	create := func(reply abi.Address) { createSocket(family, reply) }
	if err := call(4, create, func(handle abi.Address) { s.handle = handle.Uint32() }); err != nil {
		return nil, nil, 0, err
	}
	if err := s.connect(ctx, family, uint32(port), parts); err != nil {
		dropSocket(s.handle)
		return nil, nil, 0, err
	}
	err = call(4, func(reply abi.Address) { localAddress(s.handle, reply) }, func(address abi.Address) {
		family := address.Tag()
		localIP, localPort = loadIP(family, address+[...]abi.Address{ipv4: 6, ipv6: 12}[family]), int(*abi.At[uint16](address + 4))
	})
	if err != nil {
		s.Close()
		return nil, nil, 0, err
	}
	return s, localIP, localPort, nil
}

func (s *Socket) connect(ctx context.Context, family, port uint32, p [10]uint32) error {
	network := instanceNetwork()
	defer dropNetwork(network)
	start := func(reply abi.Address) {
		startConnect(s.handle, network, family, port, p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9], reply)
	}
	for err := call(1, start, nil); ; err = socketSubscribe(s.handle).Wait(ctx) {
		if err != nil {
			return err
		}
		err = call(4, func(reply abi.Address) { finishConnect(s.handle, reply) }, func(streams abi.Address) {
			s.input = wasi.Input{Handle: streams.Uint32(), Explain: explain}
			s.output = wasi.Output{Handle: (streams + 4).Uint32(), Explain: explain}
		})
		if err != syscall.EAGAIN {
			return err
		}
	}
}

func loadIP(family uint8, a abi.Address) (ip []byte) {
	if family == ipv4 {
		return []byte{a.Tag(), (a + 1).Tag(), (a + 2).Tag(), (a + 3).Tag()}
	}
	for i := range abi.Address(8) {
		ip = binary.BigEndian.AppendUint16(ip, *abi.At[uint16](a + 2*i))
	}
	return ip
}

// Authorities returns those that the host trusts, in PEM.
func Authorities() []byte {
	reply := abi.Begin()
	defer abi.End()
	tlsAuthorities(reply)
	return reply.Bytes()
}
