package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/renewing"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/server"
)

// target is the running server that a command acts on.
type target struct {
	server.Dirs
	kubeconfig string
}

// declareLocal also accepts the server's own config file, and takes the data directory from it.
func (t *target) declareLocal(set *config.Set) {
	t.Declare(set)
	serverSettings := config.NewSet(pflag.NewFlagSet("", pflag.ContinueOnError))
	new(server.Config).Declare(serverSettings)
	set.ShareFileWith(serverSettings)
}

func (t *target) declare(set *config.Set) {
	t.declareLocal(set)
	config.Value(set, &t.kubeconfig, "kubeconfig", "", "reach the server from afar with this `file`, not through its data directory", config.Path)
}

// read returns a file of the server's.
func (t *target) read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("no server has run with data directory %s\nStart `nacelle server`, or name its directory with --data-dir", t.DataDir)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("can't read data directory %s: permission denied\nRun this as the user that runs the server", t.DataDir)
	}
	return data, err
}

// use calls action with a client, and explains a server that doesn't answer.
func (t *target) use(action func(kubernetes.Interface) error) error {
	path, hint := t.kubeconfig, "Check that the server runs, and that --kubeconfig names a current kubeconfig of it"
	if path == "" {
		path, hint = t.Run().Path(rundir.LocalKubeconfig), "Check that `nacelle server` runs with data directory "+string(t.DataDir)
		if _, err := t.read(path); err != nil {
			return err
		}
	}
	cfg, err := clientcmd.BuildConfigFromFlags("", path)
	if err == nil && t.kubeconfig == "" { // a command may outlast its certificate, and even its CA
		cfg, err = renewing.Config(cfg.Host, "", cfg.CAFile, cfg.CertFile)
	}
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w\n%s", err, hint)
	}
	cfg.Timeout, cfg.QPS = 10*time.Second, -1
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w\n%s", err, hint)
	}
	err = action(client)
	if unanswered, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("can't reach the server at %s: %w\n%s", cfg.Host, unanswered.Err, hint)
	}
	if t.kubeconfig != "" && (apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)) {
		return fmt.Errorf("%w\nUse the admin's kubeconfig, which `nacelle kubeconfig` prints on the server", err)
	}
	return err
}
