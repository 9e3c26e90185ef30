package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

const serverSilence = 2 * time.Minute

// DatabaseOf is Live.OpenDatabase for another process than the server's.
func DatabaseOf(client kubernetes.Interface) func(context.Context) (io.ReadCloser, int64, error) {
	return func(ctx context.Context) (io.ReadCloser, int64, error) {
		api := client.Discovery().RESTClient()
		// The client's own limit is for a whole request. This one is on the server's silence.
		patient := *api.(*rest.RESTClient).Client
		patient.Timeout = 0
		ctx, cancel := context.WithCancelCause(ctx)
		silence := time.AfterFunc(serverSilence, func() { cancel(fmt.Errorf("the server has been silent for %s", serverSilence)) })
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.Get().AbsPath(cluster.DatabasePath).Timeout(0).URL().String(), nil)
		if err != nil {
			return nil, 0, err
		}
		response, err := patient.Do(request) //nolint:bodyclose // the caller does
		silence.Stop()
		if err != nil {
			return nil, 0, err
		}
		if response.StatusCode != http.StatusOK || response.ContentLength < 0 {
			defer response.Body.Close()
			reason, _ := io.ReadAll(io.LimitReader(response.Body, 300))
			return nil, 0, fmt.Errorf("the server gave no snapshot: %s: %s\nSee `nacelle status`", response.Status, strings.TrimSpace(string(reason)))
		}
		return databaseStream{response.Body, silence}, response.ContentLength, nil
	}
}

type databaseStream struct {
	io.ReadCloser
	silence *time.Timer
}

func (s databaseStream) Read(buffer []byte) (int, error) {
	s.silence.Reset(serverSilence)
	defer s.silence.Stop()
	n, err := s.ReadCloser.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the server broke off the snapshot (%s)\nSee `nacelle status`, and save again", err.Error())
	}
	return n, err
}
