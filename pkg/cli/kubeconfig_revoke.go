package cli

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/adminapi"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/revocation"
)

func newKubeconfigRevoke() *cobra.Command {
	var srv target
	var user string
	var cert *x509.Certificate
	cmd := withSettings(&cobra.Command{
		Use:   "revoke",
		Short: "Revoke a user's kubeconfigs, without rotating the CA",
		Long: `Revoke every kubeconfig that a user has been issued so far, or only the one in a file. Within seconds, every
replica refuses their certificates, and ends their watches and other open requests. A kubeconfig that you create
for the user afterwards works. A revocation can't be undone.

This doesn't remove the user's role bindings, or any tokens that the user has created. To revoke the admin's
kubeconfig, use "nacelle rotate admin".`,
		Example: `  # Revoke all of alice's kubeconfigs.
  nacelle kubeconfig revoke --user alice

  # Revoke one kubeconfig, from afar.
  nacelle kubeconfig revoke --file leaked.kubeconfig --kubeconfig admin.kubeconfig`,
		Args: noArgs,
	}, "", func(set *config.Set) {
		config.Value(set, &user, "user", "", "`name` of the user whose kubeconfigs to revoke", config.Text)
		config.Value(set, &cert, "file", "", "kubeconfig `file` whose certificate to revoke", readClientCertificate)
		srv.declareLocal(set)
	}, func(cmd *cobra.Command, _ []string) error {
		if (user == "") == (cert == nil) {
			return errors.New("give either --user or --file")
		}
		return srv.withClient(func(client kubernetes.Interface) error {
			if cert != nil {
				if err := adminapi.RevokeCertificate(cmd.Context(), client, cert); err != nil {
					return err
				}
				cmd.PrintErrf("Revoked the certificate %s of the user %q\n", pki.Serial(cert), cert.Subject.CommonName)
				return nil
			}
			if err := adminapi.RevokeUser(cmd.Context(), client, user); err != nil {
				return err
			}
			cmd.PrintErrf("Revoked every kubeconfig that has been issued to the user %q, if there are any\n", user)
			return nil
		})
	})
	srv.declareKubeconfigFlag(cmd)
	return cmd
}

// readClientCertificate returns the certificate of a kubeconfig's current context.
func readClientCertificate(text string) (*x509.Certificate, error) {
	path, err := config.Path(text)
	if err != nil {
		return nil, err
	}
	cfg, err := kubeconfig.Read(path)
	if err != nil {
		return nil, err
	}
	if err := kubeconfig.EmbedFiles(cfg); err != nil {
		return nil, err
	}
	certs, err := pki.ParseCerts(cfg.CertData)
	if err != nil {
		return nil, fmt.Errorf("%s has no client certificate, and only those can be revoked", path)
	}
	return certs[0], nil
}

func newKubeconfigRevoked() *cobra.Command {
	var srv target
	var format outputFormat
	cmd := withSettings(&cobra.Command{
		Use:   "revoked",
		Short: "List the users and the kubeconfigs that have been revoked",
		Example: `  nacelle kubeconfig revoked
  nacelle kubeconfig revoked --kubeconfig admin.kubeconfig -o json`,
		Args: noArgs,
	}, "", func(set *config.Set) {
		srv.declareLocal(set)
		format.declare(set)
	}, func(cmd *cobra.Command, _ []string) error {
		return srv.withClient(func(client kubernetes.Interface) error {
			list, err := adminapi.Revocations(cmd.Context(), client)
			if err != nil {
				return err
			}
			return printResult(cmd, format, list, revocationTable(list))
		})
	})
	srv.declareKubeconfigFlag(cmd)
	return cmd
}

func revocationTable(list revocation.List) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "USER\tREVOKED\tCERTIFICATE")
	for _, entry := range list.Entries {
		which := "all until then"
		if entry.Serial != "" {
			which = entry.Serial
		}
		user := entry.User
		if _, err := config.Text(user); err != nil { // a certificate from the CSR API can have any name
			user = strconv.Quote(user)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", user, entry.RevokedAt.UTC().Format(time.RFC3339), which)
	}
	_ = table.Flush() // a strings.Builder doesn't fail
	return text.String()
}
