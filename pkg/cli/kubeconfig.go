package cli

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

func newKubeconfig() *cobra.Command {
	var server target
	var user pki.Spec
	return withSettings(&cobra.Command{
		Use:   "kubeconfig",
		Short: "Print the admin's kubeconfig, or make one for a user",
		Long:  "Print the admin's kubeconfig, or make one for a user.\nA user has only the rights that RBAC gives, and the certificate can't be revoked before it expires.",
		Example: `  nacelle kubeconfig > admin.kubeconfig
  nacelle kubeconfig --user alice --group developers --ttl 8h`,
		Args: noArgs,
	}, "", func(set *config.Set) {
		server.declareLocal(set)
		config.Value(set, &user.User, "user", "", "`name` of the user to make a certificate for", config.Text)
		config.List(set, &user.Groups, "group", "the user's `groups`", config.Text)
		config.Value(set, &user.Lifetime, "ttl", "", "`duration` for which the user's certificate is valid (default 24h)", config.Duration(time.Second))
	}, func(cmd *cobra.Command, _ []string) error {
		if user.User == "" && (len(user.Groups) > 0 || user.Lifetime != 0) {
			return errors.New("--group and --ttl need --user")
		}
		data, err := server.read(server.AdminKubeconfig())
		if err == nil && user.User != "" {
			user.Lifetime = cmp.Or(user.Lifetime, 24*time.Hour)
			data, err = userKubeconfig(server, data, user)
		}
		if err == nil {
			_, err = cmd.OutOrStdout().Write(data)
		}
		return err
	})
}

func userKubeconfig(server target, admin []byte, user pki.Spec) ([]byte, error) {
	signer, err := server.read(server.Run().Path(rundir.UserCA))
	if err != nil {
		return nil, err
	}
	ca, err := pki.ParseCA(signer, signer)
	if err != nil {
		return nil, err
	}
	leaf, err := ca.Issue(user, time.Now())
	if err != nil {
		return nil, err
	}
	return kubeconfig.WithUser(admin, leaf)
}
