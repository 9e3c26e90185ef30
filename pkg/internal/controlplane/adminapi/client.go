package adminapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	maxResponse = 8 << 20
	maxReason   = 2 << 10
)

// errTooOld explains a 404, with which no handler of this package responds.
var errTooOld = errors.New("this server is too old for that, or isn't Nacelle\n" +
	"Upgrade it. Until then, it takes `snapshot save`, `kubeconfig --user` and `rotate` only on its machine or in its pod")

// call is one request whose response is JSON.
type call struct {
	method, path string
	query        url.Values
	body         []byte
	// timeout replaces the client's own, if it is set.
	timeout time.Duration
}

// send makes the call. It doesn't use client-go's requests, which reword the errors of a handler and repeat some calls.
func send[T any](ctx context.Context, client kubernetes.Interface, c call) (result T, err error) {
	api := client.Discovery().RESTClient()
	httpClient := *api.(*rest.RESTClient).Client
	if c.timeout != 0 {
		httpClient.Timeout = c.timeout
	}
	address := api.Get().AbsPath(c.path).URL()
	address.RawQuery = c.query.Encode()
	request, err := http.NewRequestWithContext(ctx, c.method, address.String(), bytes.NewReader(c.body))
	if err != nil {
		return result, err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	if err := errorOf(response); err != nil {
		return result, err
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxResponse)).Decode(&result); err != nil {
		return result, fmt.Errorf("reading the server's answer: %w", err)
	}
	return result, nil
}

// errorOf returns nil for a successful response. It returns an error of package apierrors for a refusal by Kubernetes
// itself, such as RBAC's, and a plain one for that of a handler.
func errorOf(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusNotFound:
		return errTooOld
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReason)) // the status is enough if this fails
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Kind == "Status" {
		return &apierrors.StatusError{ErrStatus: status}
	}
	if reason := strings.TrimSpace(string(body)); reason != "" && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		return errors.New(reason)
	}
	return fmt.Errorf("the server answered with %s", response.Status)
}
