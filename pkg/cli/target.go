package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/certreload"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/server"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// target is the server that a command acts on. The command finds it through its data directory, or through --kubeconfig.
type target struct {
	server.Dirs
	kubeconfig string
}

// declareLocal adds the settings of a command that must run on the server's machine. It lets --config name the server's
// own config file, from which the command then takes the data directory.
func (t *target) declareLocal(set *config.Set) {
	t.Declare(set)
	serverSettings := config.NewSet(pflag.NewFlagSet("", pflag.ContinueOnError))
	new(server.Config).Declare(serverSettings)
	set.ShareFileWith(serverSettings)
}

// declare adds the settings of a command that also works from another machine.
func (t *target) declare(set *config.Set) {
	t.declareLocal(set)
	config.Value(set, &t.kubeconfig, "kubeconfig", "",
		"kubeconfig `file` with which to reach a remote server, instead of finding a local one by its data directory", config.Path)
}

// declareKubeconfigFlag adds --kubeconfig to a command that has called declareLocal. It is only a flag, and has no variable:
// scripts that set NACELLE_KUBECONFIG for other commands rely on this one acting on the local server.
func (t *target) declareKubeconfigFlag(cmd *cobra.Command) {
	usage := "kubeconfig `file` with which to reach a remote server; this command doesn't take it from NACELLE_KUBECONFIG"
	cmd.Flags().Func("kubeconfig", usage, func(text string) (err error) {
		if text == "" {
			return errors.New("want the name of a file")
		}
		t.kubeconfig, err = config.Path(text)
		return err
	})
}

// read reads one of the server's files. If the file is missing or not readable, the error tells the user what to do.
func (t *target) read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("no server has run with data directory %s\n"+
			"Start `nacelle server`, or name its directory with --data-dir", t.DataDir)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("can't read data directory %s: permission denied\nRun this as the user that runs the server", t.DataDir)
	}
	return data, err
}

// withClient calls action with a client for the server. If action fails because the server is unreachable or rejects the
// credentials, it adds advice to the error.
func (t *target) withClient(action func(kubernetes.Interface) error) error {
	path, hint := t.kubeconfig, "Check that the server runs, and that --kubeconfig names a current kubeconfig of it"
	if path == "" {
		path, hint = t.Run().Path(rundir.LocalKubeconfig), "Check that `nacelle server` runs with data directory "+string(t.DataDir)
		if _, err := t.read(path); err != nil {
			return err
		}
	}
	cfg, err := t.clientConfig(path)
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w\n%s", err, hint)
	}
	cfg.Timeout, cfg.QPS = 10*time.Second, -1
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w\n%s", err, hint)
	}
	err = action(client)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("can't reach the server at %s: %w\n%s", cfg.Host, urlErr.Err, hint)
	}
	if t.kubeconfig != "" && (apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)) {
		return fmt.Errorf("%w\nUse the admin's kubeconfig, which `nacelle kubeconfig` prints on the server", err)
	}
	return err
}

// clientConfig reads the kubeconfig at path.
func (t *target) clientConfig(path string) (*rest.Config, error) {
	cfg, err := kubeconfig.Read(path)
	if err != nil {
		return nil, err
	}
	if t.kubeconfig == "" {
		// Reload the local files when they change: a command such as rotate can outlive its certificate, and even its CA.
		return certreload.Config(cfg.Host, "", cfg.CAFile, cfg.CertFile)
	}
	if err := kubeconfig.EmbedFiles(cfg); err != nil {
		return nil, err
	}
	return cfg, nil
}

// status fetches the server's status report.
func (t *target) status(ctx context.Context) (report status.Report, err error) {
	err = t.withClient(func(client kubernetes.Interface) error {
		report, err = status.Fetch(ctx, client)
		return err
	})
	return report, err
}
