package wasihttp

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
)

// As in net/http, a request that names its own encodings gets the body as it was sent.
func (t *Transport) asksForGzip(request *http.Request) bool {
	return !t.DisableCompression && request.Method != http.MethodHead &&
		request.Header.Get("Accept-Encoding") == "" && request.Header.Get("Range") == ""
}

func decompress(response *http.Response) {
	status := response.StatusCode
	isEmpty := response.ContentLength == 0 || status == http.StatusNoContent || status == http.StatusNotModified
	if isEmpty || !strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		return
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	response.Body, response.ContentLength, response.Uncompressed = &gzipBody{ReadCloser: response.Body}, -1, true
}

// A gzipBody reads its header only at the first Read, since that may have to wait for the server.
type gzipBody struct {
	io.ReadCloser
	plain *gzip.Reader
	err   error
}

func (b *gzipBody) Read(buffer []byte) (int, error) {
	if b.plain == nil && b.err == nil {
		b.plain, b.err = gzip.NewReader(b.ReadCloser)
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.plain.Read(buffer)
}
