package bugreport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// FromRunningServer lists the files that only a running server can supply.
var FromRunningServer = []string{ServerReadiness, ServerStatus, ServerMetrics, HeapProfile, Goroutines, CPUProfile}

// Fetch asks a server for its Report. From one that is too old for that, it collects what every release serves.
func Fetch(ctx context.Context, client rest.Interface) (report Report, err error) {
	data, err := get(ctx, client.Get().AbsPath(Path))
	if err == nil {
		if err := json.Unmarshal(data, &report); err != nil {
			return Report{}, fmt.Errorf("reading the server's report: %w", err)
		}
		return report, nil
	}
	if !apierrors.IsNotFound(err) {
		return report, err
	}
	seconds := strconv.Itoa(int(CPUProfileLength.Seconds()))
	for _, source := range []struct {
		name    string
		request *rest.Request
	}{
		{ServerReadiness, client.Get().AbsPath("/readyz").Param("verbose", "true")},
		{ServerStatus, client.Get().AbsPath(cluster.StatusPath)},
		{ServerMetrics, client.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain")},
		{HeapProfile, client.Get().AbsPath("/debug/pprof/heap")},
		{Goroutines, client.Get().AbsPath("/debug/pprof/goroutine").Param("debug", "1")},
		{CPUProfile, client.Get().AbsPath("/debug/pprof/profile").Param("seconds", seconds)},
	} {
		data, err := get(ctx, source.request)
		report.Add(source.name, data, err)
	}
	for _, name := range []string{ServerSettings, ServerLog, ServerExit} {
		report.Add(name, nil, errors.New("the server's version doesn't keep this for a report"))
	}
	return report, nil
}

// get returns the API's own message in its error, which DoRaw doesn't.
func get(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	data, _ := result.Raw()
	return data, result.Error()
}
