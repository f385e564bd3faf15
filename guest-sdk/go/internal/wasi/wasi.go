// Package wasi has the pollables and streams of wasi:io, on which both HTTP and sockets rest.
package wasi
