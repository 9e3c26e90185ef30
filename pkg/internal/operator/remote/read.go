package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// Read returns the answer at a path of the API. It fails if the answer, or an error in its place, is longer than limit.
func (c *Connection) Read(ctx context.Context, path string, limit int64) ([]byte, error) {
	body, err := c.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).DoRaw(context.WithValue(ctx, limitKey{}, limit))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return nil, fmt.Errorf("the answer at %s is longer than %d KiB", path, limit>>10)
	}
	return body, err
}

// limitKey is the key of a context's value, which is the most bytes that a response may have.
type limitKey struct{}

// limitingTransport enforces that limit. client-go has none, and reads a response into memory however long it is.
type limitingTransport struct{ next http.RoundTripper }

func (t limitingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if limit, isLimited := request.Context().Value(limitKey{}).(int64); isLimited && err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, limit)
	}
	return response, err
}

// WrappedRoundTripper lets Close reach the network connections.
func (t limitingTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
