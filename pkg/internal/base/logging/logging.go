// Package logging sets up the log of every Nacelle program. By default the log has Nacelle's own lines, and upstream's
// warnings and errors. Those are held back during startup and shutdown.
package logging

import (
	"errors"
	"flag"
	"io"
	"strconv"
	"sync/atomic"

	"google.golang.org/grpc/grpclog"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
)

// maxVerbosity is below the levels at which upstream logs requests and their bodies, which contain secrets.
const maxVerbosity = 5

var (
	ownLogger      atomic.Pointer[klog.Logger]
	upstreamFilter = &filter{out: upstreamOutput{}}
)

func init() { setOwnLogger(0) }

func setOwnLogger(verbosity int) {
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Verbosity(verbosity), textlogger.Output(ownOutput{})))
	ownLogger.Store(&logger)
}

// Log returns the logger for Nacelle's own lines.
func Log() klog.Logger { return *ownLogger.Load() }

// Setup sets the verbosity and sends klog's output through the filter. At 0, the default, upstream's info lines are
// dropped. From 1 up, they are printed, nothing is held back, and the number is used as klog's -v.
func Setup(verbosity int) error {
	setOwnLogger(verbosity)
	upstreamFilter.verbose.Store(verbosity > 0)
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, grpcLog{}, io.Discard))

	flags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(flags)
	klog.SetOutput(upstreamFilter)
	return errors.Join(
		flags.Set("v", strconv.Itoa(verbosity)),
		flags.Set("logtostderr", "false"),
		flags.Set("one_output", "true"),
		flags.Set("stderrthreshold", "FATAL"),
	)
}

// grpcLog receives gRPC's warnings and errors, and logs them only from verbosity 1. gRPC logs every failed connection
// attempt, which the caller already reports with a clearer error.
type grpcLog struct{}

func (grpcLog) Write(line []byte) (int, error) {
	klog.V(1).Info("grpc: ", string(line))
	return len(line), nil
}

// Hold holds back upstream's warnings and errors instead of printing them. Startup and shutdown cause dozens of
// harmless ones, because components find that the others are not running.
func Hold() { upstreamFilter.hold() }

// Resume discards the lines that were held back, and prints upstream's warnings and errors from now on.
func Resume() { upstreamFilter.resume(false) }

// PrintHeldAndResume prints the lines that were held back, and prints upstream's warnings and errors from now on.
func PrintHeldAndResume() { upstreamFilter.resume(true) }

// Declare declares --verbosity.
func Declare(set *config.Set, verbosity *int) {
	config.Value(set, verbosity, "verbosity", "0",
		"log `level` from 0 to 5; 1 or more also shows the info logs of the embedded components", config.Integer(0, maxVerbosity))
}
