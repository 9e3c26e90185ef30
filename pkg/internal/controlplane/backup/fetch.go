package backup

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

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

const (
	// serverIdleTimeout is how long the server may send nothing during a download.
	serverIdleTimeout = 2 * time.Minute
	// cutTrailer is the HTTP trailer in which the server says why it has ended a download early.
	cutTrailer = "Nacelle-Error"
)

// ReportCut logs why a download has ended early, and tells a client that uses Fetch. Any other notices that the end is missing.
func ReportCut(w http.ResponseWriter, cause error) {
	logging.Log().Info("The backup was not sent completely", "reason", cause)
	_ = http.NewResponseController(w).Flush() // a response that fits into the buffer would get no trailer
	w.Header().Set(http.TrailerPrefix+cutTrailer, oneLine(cause))
}

// DatabaseDownloader returns a function that downloads the database from the server's API. A process other than the server uses
// it as OpenDatabase.
func DatabaseDownloader(client kubernetes.Interface) func(context.Context) (io.ReadCloser, int64, error) {
	return func(ctx context.Context) (io.ReadCloser, int64, error) {
		response, err := Fetch(ctx, client, http.MethodGet, cluster.DatabasePath) //nolint:bodyclose // the caller closes it
		if err != nil {
			return nil, 0, err
		}
		if response.StatusCode != http.StatusOK || response.ContentLength < 0 {
			defer response.Body.Close()
			reason, _ := io.ReadAll(io.LimitReader(response.Body, 300))
			return nil, 0, fmt.Errorf("the server did not send its database: %s: %s\nSee `nacelle status`",
				response.Status, strings.TrimSpace(string(reason)))
		}
		return response.Body, response.ContentLength, nil
	}
}

// Fetch sends a request to the server's API whose response may take any time, as long as data keeps arriving.
func Fetch(ctx context.Context, client kubernetes.Interface, method, path string) (*http.Response, error) {
	api := client.Discovery().RESTClient()
	// The client's timeout covers an entire request, which is too short for a large database. Use an idle timeout instead.
	httpClient := *api.(*rest.RESTClient).Client
	httpClient.Timeout = 0
	ctx, cancel := context.WithCancelCause(ctx)
	idleTimer := time.AfterFunc(serverIdleTimeout, func() { cancel(fmt.Errorf("the server has sent nothing for %s", serverIdleTimeout)) })
	defer idleTimer.Stop()
	request, err := http.NewRequestWithContext(ctx, method, api.Get().AbsPath(path).Timeout(0).URL().String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	response.Body = databaseStream{response.Body, response, idleTimer}
	return response, nil
}

// databaseStream is a download that is cancelled if one read takes longer than serverIdleTimeout.
type databaseStream struct {
	io.ReadCloser
	response  *http.Response
	idleTimer *time.Timer
}

func (s databaseStream) Read(buffer []byte) (int, error) {
	s.idleTimer.Reset(serverIdleTimeout)
	defer s.idleTimer.Stop()
	n, err := s.ReadCloser.Read(buffer)
	if err == nil {
		return n, nil
	}
	if cause := s.response.Trailer.Get(cutTrailer); cause != "" {
		return n, fmt.Errorf("the download was interrupted by the server: %.300s\n"+
			"See `nacelle status`, and save again over a faster link or when the cluster is less busy", cause)
	}
	if !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the download of the database was interrupted (%s)\nSee `nacelle status`, and save again", err.Error())
	}
	return n, err
}
