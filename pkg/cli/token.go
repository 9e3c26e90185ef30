package cli

import (
	"bytes"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/invite"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
	"github.com/nacelle-k8s/nacelle/pkg/internal/token"
)

func newToken() *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Manage the tokens with which workers join"}
	cmd.AddCommand(newTokenCreate(), newTokenList(), newTokenDelete())
	return cmd
}

func newTokenCreate() *cobra.Command {
	var server target
	var ttl time.Duration
	var form, description string
	return withSettings(&cobra.Command{
		Use:     "create",
		Short:   "Make a token, and print the line that joins a worker with it",
		Example: "  nacelle token create\n  nacelle token create --ttl 1h --print cloud-init > user-data",
		Args:    noArgs,
	}, "", func(set *config.Set) {
		server.declare(set)
		config.Value(set, &ttl, "ttl", "24h", "`duration` for which the token is valid; 0 is for ever", config.Duration(0))
		config.Value(set, &form, "print", "join", "`what` to print: join, kubeadm, cloud-init or token", config.OneOf("join", "kubeadm", "cloud-init", "token"))
		config.Value(set, &description, "description", "", "`text` that the list shows beside the token", config.Text)
	}, func(cmd *cobra.Command, _ []string) error {
		if ttl > 0 && ttl < 2*time.Second {
			return fmt.Errorf("--ttl: found %s, want at least 2s, or 0 for a token that never expires", ttl)
		}
		return server.use(func(client kubernetes.Interface) error {
			settings, err := cluster.FetchSettings(cmd.Context(), client)
			if err != nil {
				return err
			}
			if settings.Endpoint.IsZero() && form != "token" {
				return errors.New("the server has no endpoint, so there is no address for workers to join\nStart it with --endpoint HOST (in the chart, the value endpoint), a name or address at which they reach it")
			}
			created, info, err := token.Create(cmd.Context(), client, ttl, description)
			if err != nil {
				return err
			}
			if form == "kubeadm" && settings.AgentImage == "" {
				cmd.PrintErrln(settings.NoAgentImageWarning())
			}
			text, err := render(invite.Invitation{Token: created, Cluster: settings, CAs: info.CAs}, form)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
			}
			return err
		})
	})
}

func render(invitation invite.Invitation, form string) (string, error) {
	switch form {
	case "kubeadm":
		return invitation.Kubeadm(), nil
	case "cloud-init":
		return invitation.CloudInit()
	case "token":
		return invitation.Token.Reveal(), nil
	default:
		return invitation.Join(), nil
	}
}

func newTokenList() *cobra.Command {
	var server target
	var format output
	return withSettings(&cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Args: noArgs}, "", func(set *config.Set) {
		server.declare(set)
		format.declare(set)
	}, func(cmd *cobra.Command, _ []string) error {
		return server.use(func(client kubernetes.Interface) error {
			tokens, err := token.List(cmd.Context(), client)
			if err != nil {
				return err
			}
			var text bytes.Buffer
			table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
			fmt.Fprintln(table, "ID\tEXPIRES\tDESCRIPTION")
			for _, info := range tokens {
				fmt.Fprintf(table, "%s\t%s\t%s\n", info.ID, status.Expiry(info.Expires, time.Now()), info.Description)
			}
			_ = table.Flush() // a buffer takes every write
			return printResult(cmd, format, tokens, text.String())
		})
	})
}

func newTokenDelete() *cobra.Command {
	var server target
	return withSettings(&cobra.Command{
		Use:   "delete ID...",
		Short: "Revoke tokens; the nodes that joined with them stay",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the tokens to delete; `nacelle token list` shows their IDs")
			}
			return nil
		},
	}, "", server.declare, func(cmd *cobra.Command, args []string) error {
		return server.use(func(client kubernetes.Interface) error {
			var problems []error
			for _, arg := range args {
				id, err := token.ParseID(arg)
				if err == nil {
					err = token.Delete(cmd.Context(), client, id)
				}
				if problems = append(problems, err); err == nil {
					cmd.PrintErrln("Deleted token", id)
				}
			}
			return errors.Join(problems...)
		})
	})
}
