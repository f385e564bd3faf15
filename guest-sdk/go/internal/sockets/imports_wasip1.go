package sockets

import (
	"wasmcron/internal/abi"
	"wasmcron/internal/wasi"
)

//go:wasmimport wasi:sockets/instance-network@0.2.0 instance-network
func instanceNetwork() uint32

//go:wasmimport wasi:sockets/network@0.2.0 [resource-drop]network
func dropNetwork(self uint32)

//go:wasmimport wasi:sockets/ip-name-lookup@0.2.0 resolve-addresses
func resolveAddresses(network uint32, name string, reply abi.Address)

//go:wasmimport wasi:sockets/ip-name-lookup@0.2.0 [method]resolve-address-stream.resolve-next-address
func lookupNext(self uint32, reply abi.Address)

//go:wasmimport wasi:sockets/ip-name-lookup@0.2.0 [method]resolve-address-stream.subscribe
func lookupSubscribe(self uint32) wasi.Pollable

//go:wasmimport wasi:sockets/ip-name-lookup@0.2.0 [resource-drop]resolve-address-stream
func dropLookup(self uint32)

//go:wasmimport wasi:sockets/tcp-create-socket@0.2.0 create-tcp-socket
func createSocket(family uint32, reply abi.Address)

// After the port come four bytes for IPv4; or the flow, eight groups and the scope for IPv6.
//
//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.start-connect
func startConnect(self, network, family, port, a, b, c, d, e, f, g, h, i, j uint32, reply abi.Address)

//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.finish-connect
func finishConnect(self uint32, reply abi.Address)

//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.local-address
func localAddress(self uint32, reply abi.Address)

//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.set-keep-alive-enabled
func setKeepAliveEnabled(self uint32, enabled bool, reply abi.Address)

//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.set-keep-alive-idle-time
func setKeepAliveIdleTime(self uint32, nanoseconds uint64, reply abi.Address)

//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.set-keep-alive-interval
func setKeepAliveInterval(self uint32, nanoseconds uint64, reply abi.Address)

//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.set-keep-alive-count
func setKeepAliveCount(self, count uint32, reply abi.Address)

//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.set-receive-buffer-size
func setReceiveBufferSize(self uint32, bytes uint64, reply abi.Address)

//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.set-send-buffer-size
func setSendBufferSize(self uint32, bytes uint64, reply abi.Address)

//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.subscribe
func socketSubscribe(self uint32) wasi.Pollable

//go:wasmimport wasi:sockets/tcp@0.2.0 [method]tcp-socket.shutdown
func shutdown(self, how uint32, reply abi.Address)

//go:wasmimport wasi:sockets/tcp@0.2.0 [resource-drop]tcp-socket
func dropSocket(self uint32)

//go:wasmimport wasmcron:handler/tls@0.1.0 authorities
func tlsAuthorities(reply abi.Address)
