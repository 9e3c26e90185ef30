package sidecar

import "net/http"

// uncompressed spares the server, which is on the same machine, a compressor of nearly a mebibyte for each watch.
func uncompressed(next http.RoundTripper) http.RoundTripper { return plainEncoding{next} }

type plainEncoding struct{ next http.RoundTripper }

func (p plainEncoding) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept-Encoding", "identity")
	return p.next.RoundTrip(request)
}
