package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

const (
	// longestWait is the longest wait for a known moment that the command sits through.
	longestWait = 10 * time.Minute
	// longestSilence lets the server restart meanwhile.
	longestSilence = 2 * time.Minute
)

func newRotate() *cobra.Command {
	group := &cobra.Command{
		Use:   "rotate",
		Short: "Replace certificates, CAs and keys while the cluster runs",
		Long: "Replace certificates, CAs and keys while the cluster runs.\n" +
			"The server carries a rotation on by itself, also after a restart. The command shows its progress,\n" +
			"and is safe to interrupt. Run again, it follows the same rotation, with any new options.",
	}
	group.AddCommand(
		newRotateKind(identity.Certs, "Renew the control plane's own certificates now", ""),
		newRotateKind(identity.CA, "Move the cluster and its nodes to a new CA", `  nacelle rotate ca
  nacelle rotate ca --overlap 2h --ca-cert intermediate.crt --ca-key intermediate.key
  nacelle rotate ca --skip-node rack3-broken`),
		newRotateKind(identity.EtcdCA, "Replace etcd's CA, which restarts each replica in turn", ""),
		newRotateKind(identity.ServiceAccountKey, "Replace the key that signs service-account tokens", `  nacelle rotate service-account-key
  nacelle rotate service-account-key --overlap 0 --skip-pods   # the key has leaked`),
		newRotateKind(identity.EncryptionKey, "Encrypt all Secrets with a new key", ""),
		newRotateKind(identity.AdminAccess, "Revoke the admin's kubeconfig, and issue a new one", ""),
	)
	return group
}

func newRotateKind(kind identity.Kind, short, example string) *cobra.Command {
	var server target
	var caFiles rotation.CAFiles
	var wait bool
	request := rotation.Request{Kind: kind}
	return withSettings(&cobra.Command{Use: string(kind), Short: short, Example: example, Args: noArgs}, "", func(set *config.Set) {
		if slices.Contains(kind.Phases(), identity.Overlap) {
			config.Value(set, &request.Overlap, "overlap", "", "`duration` in which programs that read their CA or token only once must be restarted (default 30d)",
				func(text string) (*time.Duration, error) {
					overlap, err := config.Duration(0)(text)
					return &overlap, err
				})
		}
		if kind == identity.CA {
			caFiles.Declare(set, "to move to; - is standard input (default: the server's --ca-cert, or else a new CA)")
			config.List(set, &request.SkipNodes, "skip-node", "go on without these `nodes`, which must then join again",
				func(text string) (string, error) { return config.Text(strings.ToLower(text)) })
		}
		if kind == identity.ServiceAccountKey {
			config.Bool(set, &request.SkipPods, "skip-pods", false, "drop the old key before kubelets have refreshed the tokens of pods")
		}
		config.Bool(set, &wait, "wait", true, "show progress until the rotation ends, or waits for a moment over 10 minutes away")
		server.declareLocal(set)
	}, func(cmd *cobra.Command, _ []string) (err error) {
		if request.CA, err = caFiles.Read(cmd.InOrStdin()); err != nil {
			return err
		}
		if _, err := server.status(cmd.Context()); err != nil {
			return err
		}
		answer, err := rotation.Ask(cmd.Context(), server.Run(), request)
		if err != nil {
			return err
		}
		if answer.Resumed() {
			fmt.Fprintf(cmd.ErrOrStderr(), "A rotation of %s is already running\n", kind)
		}
		if !wait {
			return nil
		}
		return server.use(func(client kubernetes.Interface) error {
			return followRotation(cmd.Context(), client, kind, answer.RotationID, cmd.ErrOrStderr())
		})
	})
}

func (t *target) status(ctx context.Context) (report status.Report, err error) {
	err = t.use(func(client kubernetes.Interface) error {
		report, err = status.Fetch(ctx, client)
		return err
	})
	return report, err
}

func followRotation(ctx context.Context, client kubernetes.Interface, kind identity.Kind, id string, progress io.Writer) error {
	const goesOn = "The rotation goes on by itself; see `nacelle status`"
	var shown string
	hint := "\n  To go on without a node that stays behind: nacelle rotate ca --skip-node NAME"
	for answered := time.Now(); lifecycle.Sleep(ctx, 250*time.Millisecond); {
		report, err := status.Fetch(ctx, client)
		if err != nil && time.Since(answered) > longestSilence {
			return fmt.Errorf("%w\nThe rotation goes on when the server is back", err)
		} else if err != nil {
			continue
		}
		answered = time.Now()
		i := slices.IndexFunc(report.Rotations, func(r status.Rotation) bool { return r.ID == id })
		if i < 0 {
			fmt.Fprintf(progress, "The rotation of %s has ended%s\n", kind, afterRotation[kind])
			return nil
		}
		current := report.Rotations[i]
		if time.Until(current.Until) > longestWait && len(current.Nodes) == 0 {
			fmt.Fprintln(progress, current.Text()+goesOn)
			return nil
		}
		if line := current.Progress(); line != shown {
			if shown = line; len(current.Nodes) > 0 {
				line, hint = line+hint, ""
			}
			fmt.Fprintln(progress, line)
		}
	}
	return errors.New("interrupted. " + goesOn)
}

var afterRotation = map[identity.Kind]string{
	identity.CA:            ". Take a new backup: nodes don't trust the CA in the old ones",
	identity.AdminAccess:   ". `nacelle kubeconfig` prints the new kubeconfig",
	identity.EncryptionKey: ". Backups from before hold the old key",
}
