package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// Read returns the answer at a path of the API. It fails if the answer, or an error in its place, is longer than limit.
func (c *Connection) Read(ctx context.Context, path string, limit int64) ([]byte, error) {
	body, err := c.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).DoRaw(context.WithValue(ctx, limitKey{}, limit))
	if tooLong, is := errors.AsType[tooLongError](err); is { // client-go would add advice to retry
		return nil, tooLong
	}
	return body, err
}

// limitKey is the key of a context's value, which is the most bytes that a response may have.
type limitKey struct{}

// defaultLimit is for every other request. It keeps one cluster's endless answer from using up the operator's memory.
const defaultLimit = 32 << 20

// limitingTransport enforces those limits. client-go has none, and reads a response into memory however long it is.
type limitingTransport struct{ next http.RoundTripper }

func (t limitingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		limit, _ := request.Context().Value(limitKey{}).(int64)
		limit = cmp.Or(limit, defaultLimit)
		response.Body = limitedBody{http.MaxBytesReader(nil, response.Body, limit), request.URL.Path}
	}
	return response, err
}

// WrappedRoundTripper lets Close reach the network connections.
func (t limitingTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// limitedBody names the path and the limit in its error. net/http's own error speaks of a request's body.
type limitedBody struct {
	io.ReadCloser
	path string
}

func (b limitedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if tooLong, is := errors.AsType[*http.MaxBytesError](err); is {
		err = tooLongError{b.path, tooLong.Limit}
	}
	return n, err
}

type tooLongError struct {
	path  string
	limit int64
}

func (e tooLongError) Error() string {
	return fmt.Sprintf("the answer at %s is longer than %d KiB", e.path, e.limit>>10)
}
