package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet/web"
)

// fleetCommand holds the settings of `nacelle fleet`.
type fleetCommand struct {
	kubeconfig, context       string
	scope                     fleet.Scope
	allNamespaces, watch, web bool
	webPort                   int
	format                    outputFormat
}

func newFleet() *cobra.Command {
	var f fleetCommand
	return withSettings(&cobra.Command{
		Use:   "fleet",
		Short: "Show the health of the operator's control planes, the worst first",
		Long: `Show one line for each NacelleControlPlane in a management cluster, the worst first. The command finds
your kubeconfig as kubectl does. It only reads, and connects to no tenant.

It exits with 0 only if it finds control planes and all of them are healthy, so you can use it as a health
check. A control plane that only has warnings is healthy. One that is paused, stopped or being deleted is not.
The health is what the operator last reported. To notice that no operator is running, the command needs
the right to list Leases in all namespaces.

With --web it serves the same as a page on this machine, with versions, rollouts, nodes and Events.`,
		Example: `  # Check every control plane.
  nacelle fleet -A

  # Follow those with a label.
  nacelle fleet -n tenants -l tier=production --watch

  # Print the address of a page that updates by itself.
  nacelle fleet -A --web`,
		Args: noArgs,
	}, "", f.declare, f.run)
}

func (f *fleetCommand) declare(set *config.Set) {
	set.WithShorthands(map[string]string{"namespace": "n", "all-namespaces": "A", "selector": "l", "watch": "w"})
	config.Value(set, &f.scope.Namespace, "namespace", "",
		"`namespace` of the control planes (default: the namespace of the context)", parseFleetNamespace)
	config.Bool(set, &f.allNamespaces, "all-namespaces", false, "show the control planes of all namespaces, whatever --namespace says")
	config.Value(set, &f.scope.Selector, "selector", "", "label `selector` that the control planes must match", parseFleetSelector)
	config.Bool(set, &f.watch, "watch", false, "keep showing changes until interrupted")
	f.format.declare(set)
	config.Bool(set, &f.web, "web", false, "serve a read-only page on 127.0.0.1 until interrupted, and print its address")
	config.Value(set, &f.webPort, "web-port", "", "`port` of the page (default: any free one)", config.Integer(1, 65535))
	config.Value(set, &f.context, "context", "",
		"kubeconfig `context` of the cluster that runs the operator (default: the current context)", config.Text)
	config.Value(set, &f.kubeconfig, "kubeconfig", "",
		"kubeconfig `file` of the cluster that runs the operator (default: $KUBECONFIG, or else ~/.kube/config)", config.Path)
}

func parseFleetNamespace(text string) (string, error) {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return "", fmt.Errorf("found %q, want the name of one namespace", text)
	}
	return text, nil
}

func parseFleetSelector(text string) (string, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return "", fmt.Errorf("found %q, want a label selector such as tier=production: %w", text, err)
	}
	return selector.String(), nil
}

func (f *fleetCommand) run(cmd *cobra.Command, _ []string) error {
	switch {
	case f.web && f.format == "json":
		return errors.New("--web serves a page, and prints no JSON; leave out --web or --output")
	case f.webPort != 0 && !f.web:
		return errors.New("--web-port is the port of the page; add --web")
	}
	source, clusterName, err := f.source()
	switch {
	case err != nil:
		return err
	case f.web:
		return f.serve(cmd, source, clusterName)
	case f.watch:
		return f.follow(cmd, source)
	}
	return f.print(cmd, source)
}

// source finds the management cluster as kubectl does. It also returns the name by which the user knows that cluster.
func (f *fleetCommand) source() (*fleet.Source, string, error) {
	files := clientcmd.NewDefaultClientConfigLoadingRules()
	files.ExplicitPath = f.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(files, &clientcmd.ConfigOverrides{CurrentContext: f.context})
	loaded, err := loader.RawConfig()
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if f.context != "" && loaded.Contexts[f.context] == nil {
		return nil, "", fmt.Errorf("the kubeconfig has no context %q; `kubectl config get-contexts` lists them", f.context)
	}
	cfg, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", fmt.Errorf("found no kubeconfig with a current context in %s\n"+
			"Name the management cluster with --kubeconfig or --context", strings.Join(files.GetLoadingPrecedence(), ", "))
	}
	scope := f.scope
	if f.allNamespaces {
		scope.Namespace = ""
	} else if err == nil && scope.Namespace == "" {
		scope.Namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	source, err := fleet.NewSource(cfg, scope)
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return source, cmp.Or(f.context, loaded.CurrentContext, cfg.Host), nil
}

func (f *fleetCommand) print(cmd *cobra.Command, source *fleet.Source) error {
	snapshot, err := source.Read(cmd.Context())
	if err != nil {
		return err
	}
	now := time.Now()
	judged := fleet.Judge(snapshot, source.Scope, now)
	if err := printResult(cmd, f.format, judged.Report(), judged.Table(source.Scope, now)); err != nil {
		return err
	}
	for _, line := range judged.RolloutLines(snapshot.RolloutsErr) {
		fmt.Fprintln(cmd.ErrOrStderr(), line)
	}
	switch {
	case len(judged.Members) == 0 && source.Namespace != "":
		return errors.New(source.NoMatch() + "\nName another namespace with -n, or look in all with -A")
	case len(judged.Members) == 0:
		return errors.New(source.NoMatch())
	case !judged.IsHealthy():
		return errors.New("not all are healthy; " + judged.Summary())
	}
	fmt.Fprintln(cmd.ErrOrStderr(), judged.Summary())
	return nil
}

func (f *fleetCommand) follow(cmd *cobra.Command, source *fleet.Source) error {
	follower, err := source.Follow(cmd.Context(), false)
	if err != nil {
		return err
	}
	size := func() (width, height int) {
		width, height, _ = term.GetSize(int(os.Stdout.Fd())) // it is zero if the output is no terminal
		return width, height
	}
	show := fleet.Lines(cmd.OutOrStdout(), cmd.ErrOrStderr(), source.Scope)
	if f.format == "json" {
		show = fleet.Reports(cmd.OutOrStdout(), cmd.ErrOrStderr(), source.Scope)
	} else if width, _ := size(); width > 0 && os.Getenv("TERM") != "dumb" {
		show = fleet.Redraw(cmd.OutOrStdout(), source.Scope, size)
	}
	return follower.Watch(cmd.Context(), show)
}

func (f *fleetCommand) serve(cmd *cobra.Command, source *fleet.Source, clusterName string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(f.webPort)))
	if err != nil {
		return fmt.Errorf("%w\nChoose another --web-port, or leave it out", err)
	}
	defer listener.Close()
	follower, err := source.Follow(cmd.Context(), true)
	if err != nil {
		return err
	}
	page, err := web.New(follower.Snapshot, source.Scope, clusterName)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Open this address in a browser on this machine. It works until you press Ctrl-C.")
	fmt.Fprintln(cmd.OutOrStdout(), page.URL(listener.Addr()))
	return page.Serve(cmd.Context(), listener)
}
