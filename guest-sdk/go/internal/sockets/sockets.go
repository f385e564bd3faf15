// Package sockets is TCP and the lookup of names, over wasi:sockets.
//
// Only _overlay/net and _overlay/crypto/x509 call it, through go:linkname. It does not import net, so a handler that
// does not use that package carries none of this.
package sockets
