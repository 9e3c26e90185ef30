package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/adminapi"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
)

const whereAdminIs = "Whoever runs the server has it: `nacelle kubeconfig` prints it there, " +
	"and a tenant has it in the Secret NAME-kubeconfig"

func newKubeconfig() *cobra.Command {
	var srv target
	var user pki.Spec
	cmd := withSettings(&cobra.Command{
		Use:   "kubeconfig",
		Short: "Print the admin's kubeconfig, or create and revoke kubeconfigs for users",
		Long: `Print the admin's kubeconfig. Run it on the server's machine or in its container.

With --user, print a kubeconfig with a new client certificate for that user instead. The user has only
the permissions that you grant through RBAC. The cluster's admin can also do this from afar, with --kubeconfig.
The user's private key is then made here, and is never sent to the server.`,
		Example: `  # Save the admin's kubeconfig.
  nacelle kubeconfig > admin.kubeconfig

  # Create a kubeconfig for alice, in the group developers, that is valid for 8 hours.
  nacelle kubeconfig --user alice --group developers --ttl 8h > alice.kubeconfig

  # Do the same from afar.
  nacelle kubeconfig --user alice --group developers --ttl 8h --kubeconfig admin.kubeconfig > alice.kubeconfig`,
		Args: noArgs,
	}, "", func(set *config.Set) {
		srv.declareLocal(set)
		config.Value(set, &user.User, "user", "", "`name` of the user to create a certificate for (default: print the admin's kubeconfig)",
			config.Text)
		config.List(set, &user.Groups, "group", "`groups` that the user belongs to; needs --user", config.Text)
		config.Value(set, &user.Lifetime, "ttl", "",
			"`duration` for which the user's certificate is valid; needs --user (default 24h)", config.Duration(time.Second))
	}, func(cmd *cobra.Command, _ []string) error {
		if user.User == "" && (len(user.Groups) > 0 || user.Lifetime != 0) {
			return errors.New("--group and --ttl need --user")
		}
		data, err := makeKubeconfig(cmd.Context(), srv, user)
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(data)
		return err
	})
	srv.declareKubeconfigFlag(cmd)
	cmd.AddCommand(newKubeconfigRevoke(), newKubeconfigRevoked())
	return cmd
}

// makeKubeconfig returns a new kubeconfig for user, or the admin's if user has no name.
func makeKubeconfig(ctx context.Context, srv target, user pki.Spec) (data []byte, err error) {
	if srv.kubeconfig != "" {
		if user.User == "" {
			return nil, errors.New("--kubeconfig needs --user, because the API never hands out the admin's kubeconfig\n" + whereAdminIs)
		}
		err = srv.withClient(func(client kubernetes.Interface) error {
			data, err = adminapi.IssueKubeconfig(ctx, client, user)
			return err
		})
		return data, err
	}
	data, err = srv.read(srv.AdminKubeconfig())
	if err != nil || user.User == "" {
		return data, err
	}
	user.Lifetime = cmp.Or(user.Lifetime, adminapi.DefaultLifetime)
	return userKubeconfig(srv, data, user)
}

// userKubeconfig returns a copy of the admin's kubeconfig whose credential is a new certificate for user.
func userKubeconfig(srv target, admin []byte, user pki.Spec) ([]byte, error) {
	signer, err := srv.read(srv.Run().Path(rundir.UserCA))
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
