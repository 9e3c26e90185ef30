package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/pprof"
	"sync"

	"github.com/prometheus/common/expfmt"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/processlog"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bugreport"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

// bugReporter serves the server's part of `nacelle report`. A tenant's admin can fetch it, so it has nothing about the machine or
// the hosting cluster: the command reads that itself, if it runs beside the server.
type bugReporter struct {
	run          rundir.Dir
	settings     *bugreport.Settings
	log          *processlog.Log
	profilingOff bool
	// monitor must be set before the first request.
	monitor *monitor
	// busy allows one report at a time, which limits the memory that reports take.
	busy sync.Mutex
}

// newBugReporter starts to keep the recent log in memory.
func newBugReporter(cfg Config) *bugReporter {
	settings := bugreport.DescribeSettings(cfg.Given, os.Environ())
	return &bugReporter{
		run: cfg.Run(), settings: settings, log: processlog.Start(processlog.Server, cfg.Run(), &settings.Redactor),
		profilingOff: upstreamflags.IsProfilingOff(cfg.APIServerArgs),
	}
}

// persist keeps the settings and the log in the run directory, for a report on a server that is down.
func (b *bugReporter) persist() {
	b.log.Persist()
	if err := os.WriteFile(b.run.Path(rundir.ServerSettings), b.settingsText(), 0o600); err != nil {
		logging.Log().Error(err, "Could not keep the settings for `nacelle report`")
	}
}

func (b *bugReporter) settingsText() []byte { return []byte(bugreport.Versions() + b.settings.Text) }

// serveInPod serves reports on a socket in the run directory until the process exits. Without a quorum, a replica's API doesn't
// even start.
func (b *bugReporter) serveInPod() {
	path := b.run.Path(rundir.ReportSocket)
	_ = os.Remove(path) // if the previous process's socket stays, Listen fails
	listener, err := net.Listen("unix", path)
	if err == nil {
		err = os.Chmod(path, 0o600)
	}
	if err != nil {
		logging.Log().Error(err, "`nacelle report` will get profiles only while the API runs")
		return
	}
	httpServer := &http.Server{Handler: b, ReadHeaderTimeout: monitorReadTimeout, IdleTimeout: monitorIdleTimeout}
	go func() { _ = httpServer.Serve(listener) }() // after an error, the command asks the API
}

func (b *bugReporter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !b.busy.TryLock() {
		w.Header().Set("Retry-After", "3")
		http.Error(w, "another report is being collected", http.StatusTooManyRequests)
		return
	}
	report := func() bugreport.Report {
		defer b.busy.Unlock()
		return b.collect(r.Context())
	}()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(report) // fails only if the client has disconnected
}

func (b *bugReporter) collect(ctx context.Context) (report bugreport.Report) {
	// The profiles come first, so that they don't show the work for the other files.
	for _, name := range []string{bugreport.HeapProfile, bugreport.Goroutines, bugreport.CPUProfile} {
		data, err := b.profile(ctx, name)
		report.Add(name, data, err)
	}
	for _, source := range []struct {
		name string
		read func(context.Context) ([]byte, error)
	}{
		{bugreport.ServerReadiness, b.readiness},
		{bugreport.ServerStatus, b.status},
		{bugreport.ServerMetrics, b.metrics},
		{bugreport.ServerExit, func(context.Context) ([]byte, error) { return processlog.Server.ReadExits(b.run) }},
	} {
		data, err := readInTime(ctx, source.read)
		report.Add(source.name, data, err)
	}
	report.Redact(b.settings.Redact)
	report.Add(bugreport.ServerSettings, b.settingsText(), nil)
	report.Add(bugreport.ServerLog, b.log.Recent(), nil)
	report.Redact(bugreport.RedactPatterns())
	return report
}

// readInTime gives up on a source that hangs, as one does that reads from a stalled disk. The profiles then show where.
func readInTime(ctx context.Context, read func(context.Context) ([]byte, error)) ([]byte, error) {
	const timeout = 5 * healthCheckTimeout
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type result struct {
		data []byte
		err  error
	}
	done := make(chan result, 1)
	go func() {
		data, err := read(ctx)
		done <- result{data, err}
	}()
	select {
	case answer := <-done:
		return answer.data, answer.err
	case <-ctx.Done():
		return nil, fmt.Errorf("the server did not produce it in %s", timeout)
	}
}

func (b *bugReporter) profile(ctx context.Context, name string) ([]byte, error) {
	var data bytes.Buffer
	var err error
	switch {
	case b.profilingOff:
		err = errors.New("the server has --apiserver-arg profiling=false")
	case name == bugreport.HeapProfile:
		err = pprof.Lookup("heap").WriteTo(&data, 0)
	case name == bugreport.Goroutines:
		err = pprof.Lookup("goroutine").WriteTo(&data, 1) // level 2 would add the raw arguments of each call
	default:
		if err = pprof.StartCPUProfile(&data); err == nil {
			lifecycle.Sleep(ctx, bugreport.CPUProfileLength)
			pprof.StopCPUProfile()
		}
	}
	return data.Bytes(), err
}

func (b *bugReporter) readiness(ctx context.Context) ([]byte, error) {
	if err := checkWithTimeout(ctx, b.monitor.readiness); err != nil {
		return fmt.Appendf(nil, "not ready: %v\n", err), nil
	}
	return []byte("ready\n"), nil
}

func (b *bugReporter) status(ctx context.Context) ([]byte, error) {
	s := b.monitor.attached.Load()
	if s == nil || s.started.Err() != nil {
		return nil, errors.New("the API server has not started; see " + bugreport.ServerReadiness)
	}
	return json.MarshalIndent(s.report(ctx), "", "  ")
}

func (b *bugReporter) metrics(context.Context) ([]byte, error) {
	families, err := metricsGatherer(b.monitor.collect).Gather()
	if len(families) == 0 { // otherwise one collector has failed, and the rest is still worth having
		return nil, err
	}
	var text bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}
