package x509

import (
	"os"
	_ "unsafe" // for go:linkname
)

//go:linkname hostAuthorities wasmcron/internal/sockets.Authorities
func hostAuthorities() []byte

// The system's authorities are those that the host trusts, unless the job's variables name others.
//
//wasmcron:replaces root_unix.go
func loadSystemRoots() (*CertPool, error) {
	if os.Getenv("SSL_CERT_FILE") != "" || os.Getenv("SSL_CERT_DIR") != "" {
		return stdLoadSystemRoots()
	}
	roots := NewCertPool()
	roots.AppendCertsFromPEM(hostAuthorities())
	return roots, nil
}
