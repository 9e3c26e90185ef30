package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/processlog"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bugreport"
)

// reportTimeout is how long the command waits for the server's part. A server with a stalled disk needs most of it.
const reportTimeout = 75 * time.Second

func newReport() *cobra.Command {
	var srv target
	return withSettings(&cobra.Command{
		Use:   "report [FILE]",
		Short: "Write one file for a bug report, with versions, status, logs and profiles",
		Long: `Write one file for a bug report: a tar.gz with versions, status, settings, metrics, recent logs and profiles.
On a worker it has the agent's version, status and journal. FILE is nacelle-report-TIME.tar.gz by default,
and - is the standard output.

The file holds no key, token or password, and withholds the values of settings that could hold one.
It does hold names and addresses, such as those of nodes and pods, so read it before you publish it.

If the server is down or unhealthy, the command writes what it can, and lists what is missing and why.`,
		Example: `  # Report on the server or the worker on this machine.
  nacelle report

  # Report on a tenant's pod, and on a remote server as its admin.
  kubectl exec acme-0 -- nacelle report - > report.tar.gz
  nacelle report --kubeconfig acme.kubeconfig`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("`nacelle report` takes one file, and flags; see --help")
			}
			return nil
		},
	}, "", srv.declare, func(cmd *cobra.Command, args []string) error {
		now := time.Now().UTC().Truncate(time.Second)
		name := "nacelle-report-" + now.Format("20060102T150405Z")
		path := name + ".tar.gz"
		if len(args) == 1 {
			path = args[0]
		}
		return writeReportFile(cmd, path, func(w io.Writer) error {
			fmt.Fprintln(cmd.ErrOrStderr(), "Collecting the report, which takes a few seconds")
			report, err := srv.collectReport(cmd.Context())
			if err != nil {
				return err
			}
			report.Redact(bugreport.RedactPatterns())
			for line := range strings.Lines(report.Missing()) {
				fmt.Fprint(cmd.ErrOrStderr(), "Missing: ", line)
			}
			return report.Write(w, name, now)
		})
	})
}

// writeReportFile creates the file before it calls write, so that a mistake is reported before any work is done.
func writeReportFile(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	if path == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("the standard output is a terminal, which would corrupt the report\n" +
				"Redirect it to a file, and don't pass -t to docker or kubectl exec")
		}
		return write(cmd.OutOrStdout())
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("%w\nName a new file, or write to the standard output: nacelle report - > report.tar.gz", err)
	}
	writeErr := write(file)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
	return err
}

// collectReport fails only if it is interrupted, or if the user's kubeconfig is unusable or not the admin's.
func (t *target) collectReport(ctx context.Context) (report bugreport.Report, err error) {
	report.Add("command.txt", []byte(bugreport.Versions()), nil)
	if t.kubeconfig != "" {
		if _, err := t.clientConfig(t.kubeconfig); err != nil {
			return report, fmt.Errorf("reading the kubeconfig: %w", err)
		}
		if err := t.addServerReport(ctx, &report); apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
			return report, err
		} else if err != nil {
			for _, name := range []string{bugreport.ServerSettings, bugreport.ServerLog, bugreport.ServerExit} {
				report.Add(name, nil, err)
			}
		}
		report.Add("machine.txt, sidecar/", nil, errors.New("these describe the host, so only a report that is made there has them"))
		return report, ctx.Err()
	}

	machine := bugreport.Machine()
	if space, err := diskspace.At(string(t.DataDir)); err == nil && space.Known {
		machine += fmt.Sprintf("Data volume: %d MiB free of %d MiB\n", space.Free>>20, space.Size>>20)
	}
	report.Add("machine.txt", []byte(machine), nil)
	worker := workerReport(ctx)
	report.Merge(worker)
	if _, err := os.Stat(string(t.Run())); len(worker.Files) == 0 || !errors.Is(err, fs.ErrNotExist) {
		_ = t.addServerReport(ctx, &report) // the report has the error
		t.addRunFiles(&report)
	}
	return report, ctx.Err()
}

// addServerReport adds the running server's part, or else the error that it returns.
func (t *target) addServerReport(ctx context.Context, report *bugreport.Report) error {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	fetch := func(client kubernetes.Interface) error {
		fetched, err := bugreport.Fetch(ctx, client.CoreV1().RESTClient())
		report.Merge(fetched)
		return err
	}
	if t.kubeconfig == "" && t.withReportSocket(fetch) == nil {
		return nil
	}
	err := t.withClientFor(reportTimeout, fetch)
	if err != nil {
		for _, name := range bugreport.FromRunningServer {
			report.Add(name, nil, err)
		}
	}
	return err
}

// withReportSocket calls action with a client for the socket of a server in a pod, which answers even while its API doesn't.
func (t *target) withReportSocket(action func(kubernetes.Interface) error) error {
	client, err := kubernetes.NewForConfig(&rest.Config{
		Host: "http://localhost",
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", t.Run().Path(rundir.ReportSocket))
		},
	})
	if err != nil {
		return err
	}
	return action(client)
}

// addRunFiles adds what the server and the sidecar have left in the run directory.
func (t *target) addRunFiles(report *bugreport.Report) {
	run := t.Run()
	add := func(name string, read func(rundir.Dir) ([]byte, error)) {
		data, err := read(run)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("no process of this version has started with the run directory %s; see its standard error", run)
		}
		report.Add(name, data, err)
	}
	add(bugreport.ServerSettings, func(run rundir.Dir) ([]byte, error) { return run.Read(rundir.ServerSettings) })
	add(bugreport.ServerLog, processlog.Server.ReadLog)
	add(bugreport.ServerExit, processlog.Server.ReadExits)
	if _, err := processlog.Sidecar.ReadExits(run); err == nil { // outside a pod, the sidecar's lines are in the server's log
		add("sidecar/log.txt", processlog.Sidecar.ReadLog)
		add("sidecar/last-exit.txt", processlog.Sidecar.ReadExits)
	}
}
