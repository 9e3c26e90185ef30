// Package logging keeps the default log quiet: Nacelle's own lines, and
// upstream's warnings and errors while the program is up.
package logging

import (
	"errors"
	"flag"
	"io"
	"os"
	"strconv"
	"sync/atomic"

	"google.golang.org/grpc/grpclog"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
)

// maxVerbosity stays below the levels at which upstream logs requests and their bodies, which hold secrets.
const maxVerbosity = 5

var (
	own      atomic.Pointer[klog.Logger]
	upstream = &filter{out: os.Stderr}
)

func init() { setOwn(0) }

func setOwn(verbosity int) {
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Verbosity(verbosity)))
	own.Store(&logger)
}

// Log returns the logger for Nacelle's own lines.
func Log() klog.Logger { return *own.Load() }

// Setup routes klog through the filter. Verbosity 0 is the quiet default; from
// 1 up, nothing is filtered and the number is klog's -v.
func Setup(verbosity int) error {
	setOwn(verbosity)
	upstream.passAll.Store(verbosity > 0)
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, verboseOnly{}, io.Discard))

	flags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(flags)
	klog.SetOutput(upstream)
	return errors.Join(
		flags.Set("v", strconv.Itoa(verbosity)),
		flags.Set("logtostderr", "false"),
		flags.Set("one_output", "true"),
		flags.Set("stderrthreshold", "FATAL"),
	)
}

// verboseOnly takes gRPC's warnings and errors. It logs each failed attempt to
// connect, which whoever made the call reports in better words.
type verboseOnly struct{}

func (verboseOnly) Write(line []byte) (int, error) {
	klog.V(1).Info("grpc: ", string(line))
	return len(line), nil
}

// Hold keeps upstream's complaints back. Starting and stopping cause dozens
// that mean nothing, as components find that the others aren't there.
func Hold() { upstream.hold() }

// Resume forgets what was held back, and lets new complaints through.
func Resume() { upstream.resume(false) }

// Reveal prints what was held back, and lets new complaints through.
func Reveal() { upstream.resume(true) }

// Declare declares --verbosity.
func Declare(set *config.Set, verbosity *int) {
	config.Value(set, verbosity, "verbosity", "0", "log `level` from 0 to 5; from 1 up, upstream's own log is shown", config.Integer(0, maxVerbosity))
}
