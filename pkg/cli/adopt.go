package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/adopt"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
)

func newAdopt() *cobra.Command {
	var owner access.Owner
	var targetContext, managementContext string
	files := clientcmd.NewDefaultClientConfigLoadingRules()
	return withSettings(&cobra.Command{
		Use:   "adopt --context NAME",
		Short: "Register an existing cluster with the operator",
		Long: `Register an existing cluster with the operator, as an External control plane.
Your own login, which may be a cloud's plugin, is used once to make an admin's service account there. It is not copied.`,
		Example: "  nacelle adopt --context gke_shop_europe-west1_web --management-context platform --namespace clusters",
		Args:    noArgs,
	}, "", func(set *config.Set) {
		config.Value(set, &targetContext, "context", "", "kubeconfig `context` of the cluster to adopt", config.Text)
		config.Value(set, &managementContext, "management-context", "", "`context` of the cluster that runs the operator (default: the current one)", config.Text)
		config.Value(set, &owner.Name, "name", "", "`name` of the control plane (default: the end of the context's name)", config.Text)
		config.Value(set, &owner.Namespace, "namespace", "", "its `namespace` (default: that of the management context)", config.Text)
		config.Value(set, &files.ExplicitPath, "kubeconfig", "", "`file` with both contexts (default: kubectl's)", config.Path)
	}, func(cmd *cobra.Command, _ []string) error {
		if targetContext == "" {
			return errors.New("name the cluster to adopt with --context; `kubectl config get-contexts` lists them")
		}
		target, _, err := loadContext(files, targetContext)
		if err != nil {
			return err
		}
		management, namespace, err := loadContext(files, managementContext)
		if err != nil {
			return err
		}
		if target.Host == management.Host {
			return errors.New("both contexts lead to the same cluster\nName the operator's with --management-context, or use a Host control plane")
		}
		// The clouds' contexts are ARNs and the like, which end in the cluster's name.
		owner.Name = cmp.Or(owner.Name, strings.ToLower(targetContext[strings.LastIndexAny(targetContext, "/_@:")+1:]))
		owner.Namespace = cmp.Or(owner.Namespace, namespace)
		if err := adopt.Run(cmd.Context(), owner, target, management); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Adopted %s. To follow it, run this on the management cluster:\n  kubectl -n %s get ncp %s\n", target.Host, owner.Namespace, owner.Name)
		return nil
	})
}

func loadContext(files *clientcmd.ClientConfigLoadingRules, name string) (*rest.Config, string, error) {
	loaded, err := files.Load()
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if name = cmp.Or(name, loaded.CurrentContext); loaded.Contexts[name] == nil {
		return nil, "", fmt.Errorf("the kubeconfig has no context %q; `kubectl config get-contexts` lists them", name)
	}
	cfg, err := clientcmd.NewNonInteractiveClientConfig(*loaded, name, &clientcmd.ConfigOverrides{}, files).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("context %s: %w", name, err)
	}
	cfg.Host, cfg.Timeout = strings.TrimRight(cfg.Host, "/"), 30*time.Second
	return cfg, cmp.Or(loaded.Contexts[name].Namespace, "default"), nil
}
