package apiserver

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
)

var errFinalizerIsBehind = errors.New("the CRD has changed meanwhile; trying again")

// retryFinalizer keeps the deletion of a CRD from hanging for five minutes. After a failure upstream's finalizer notes
// that in the CRD, and tries again at once. If its cache lacks that note, it meets a conflict, and waits for an event that
// it then ignores. In one process that is common, as a write's answer outruns its event. Any other error it retries.
type retryFinalizer struct{ next http.RoundTripper }

func (r retryFinalizer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusConflict || !isFinalizers(request) {
		return response, err
	}
	return nil, errors.Join(errFinalizerIsBehind, response.Body.Close())
}

func isFinalizers(request *http.Request) bool {
	if !strings.HasPrefix(request.URL.Path, "/apis/apiextensions.k8s.io/") || !strings.HasSuffix(request.URL.Path, "/status") || request.GetBody == nil {
		return false
	}
	body, err := request.GetBody()
	if err != nil {
		return false
	}
	sent, _ := io.ReadAll(body) // it is in memory
	return bytes.Contains(sent, []byte("InstanceDeletion"))
}
