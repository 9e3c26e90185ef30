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

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/adminapi"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

const (
	// maxScheduledWait limits how long the command stays when a rotation is waiting for a set time, such as the end of
	// the overlap. If that time is further away, the command returns.
	maxScheduledWait = 10 * time.Minute
	// unreachableTimeout is how long the command tolerates a server that doesn't answer, as during a restart.
	unreachableTimeout = 2 * time.Minute
)

func newRotate() *cobra.Command {
	group := &cobra.Command{
		Use:   "rotate",
		Short: "Replace certificates, CAs and keys while the cluster runs",
		Long: `Replace certificates, CAs and keys while the cluster runs. Run these commands on the server's machine, or in
the sidecar container of a tenant's pod. The cluster's admin can also run them from afar, with --kubeconfig,
except to rotate etcd's CA or a CA of your own.

The server carries out a rotation by itself, and resumes it after a restart. The command starts the rotation
and shows its progress, so it is safe to interrupt. If you run it again, it shows the same rotation, and
applies any new options to it. A rotation can't be cancelled.`,
		Example: `  nacelle rotate certs
  nacelle rotate encryption-key --kubeconfig tenant.kubeconfig
  kubectl exec tenant-0 -c sidecar -- nacelle rotate ca`,
	}
	group.AddCommand(
		newRotateKind(identity.Certs, &cobra.Command{
			Short: "Renew the control plane's own certificates now",
			Long: `Renew the control plane's own certificates now, with the same CAs. This takes seconds.
You rarely need it, because the server renews them by itself after two thirds of their lifetime.`,
			Example: "  nacelle rotate certs",
		}),
		newRotateKind(identity.CA, &cobra.Command{
			Short: "Move the cluster and its nodes to a new CA",
			Long: `Move the cluster and its nodes to a new CA. Pods keep running.

Both CAs are trusted during the overlap. In that time, fetch new kubeconfigs, and restart programs that read
their CA only at start. After it, the nodes replace their certificates, and the old CA is dropped.
A node that is down blocks the rotation until you delete its Node or name it with --skip-node.
Take a new backup afterwards, because the nodes no longer trust the CA in older backups.`,
			Example: `  # Move to a CA that Nacelle generates.
  nacelle rotate ca

  # Move to your own CA, with a short overlap.
  nacelle rotate ca --overlap 2h --ca-cert intermediate.crt --ca-key intermediate.key

  # Continue without a node that is down.
  nacelle rotate ca --skip-node rack3-broken`,
		}),
		newRotateKind(identity.EtcdCA, &cobra.Command{
			Short: "Replace etcd's CA, which restarts each replica in turn",
			Long: `Replace etcd's CA. etcd reads its CAs only at start, so each replica restarts twice, one at a time.
With one replica, the API is down during those restarts. Outside a pod, the rotation waits for you to
restart the server once.`,
			Example: "  nacelle rotate etcd-ca",
		}),
		newRotateKind(identity.ServiceAccountKey, &cobra.Command{
			Short: "Replace the key that signs service-account tokens",
			Long: `Replace the key that signs service-account tokens.

Tokens from the old key stay valid until the overlap has ended and the kubelets have refreshed the tokens
of all pods. In that time, restart programs that read their token only at start. Secrets of type
kubernetes.io/service-account-token get a new token when the overlap ends.`,
			Example: `  nacelle rotate service-account-key

  # Change to an RSA key, which some clouds' identity federation requires.
  nacelle rotate service-account-key --service-account-key-type rsa

  # Drop a leaked key immediately. Restart the pods afterwards.
  nacelle rotate service-account-key --overlap 0 --skip-pods`,
		}),
		newRotateKind(identity.EncryptionKey, &cobra.Command{
			Short: "Encrypt all Secrets with a new key",
			Long: `Replace the key that encrypts Secrets in etcd. The server rewrites every Secret with the new key, and then
drops the old one. Older backups can still be restored, because each holds the keys that it needs.`,
			Example: "  nacelle rotate encryption-key",
		}),
		newRotateKind(identity.AdminAccess, &cobra.Command{
			Short: "Revoke the admin's kubeconfig, and issue a new one",
			Long: `Revoke the admin's kubeconfig, and issue a new one. Every copy of the old kubeconfig stops working within
seconds. This doesn't remove any bindings, tokens or certificates that were created with it.`,
			Example: `  nacelle rotate admin
  nacelle kubeconfig > admin.kubeconfig`,
		}),
	)
	return group
}

// newRotateKind completes cmd, which holds only the help, as the command that rotates kind.
func newRotateKind(kind identity.Kind, cmd *cobra.Command) *cobra.Command {
	cmd.Use, cmd.Args = string(kind), noArgs
	var srv target
	var caFiles rotation.CAFiles
	var wait bool
	request := rotation.Request{Kind: kind}
	withSettings(cmd, "", func(set *config.Set) {
		if slices.Contains(kind.Phases(), identity.Overlap) {
			config.Value(set, &request.Overlap, "overlap", "",
				"`duration` for which old and new are both valid; restart programs that read a CA or token only once in this time "+
					"(default 30d)",
				func(text string) (*time.Duration, error) {
					overlap, err := config.Duration(0)(text)
					return &overlap, err
				})
		}
		if kind == identity.CA {
			caFiles.Declare(set, "to rotate to; - reads standard input (default: the server's --ca-cert, or else a new CA)")
			config.List(set, &request.SkipNodes, "skip-node", "names of `nodes` not to wait for; they lose access, and must join again",
				func(text string) (string, error) { return config.Text(strings.ToLower(text)) })
		}
		if kind == identity.ServiceAccountKey {
			rotation.DeclareKeyType(set, &request.KeyType, "to rotate to (default: the server's setting, or else the current type)")
			config.Bool(set, &request.SkipPods, "skip-pods", false,
				"drop the old key without waiting for the kubelets to refresh the tokens of pods")
		}
		config.Bool(set, &wait, "wait", true,
			"show progress until the rotation ends, or until all that is left is a wait of over 10 minutes")
		srv.declareLocal(set)
	}, func(cmd *cobra.Command, _ []string) (err error) {
		if srv.kubeconfig != "" {
			if caFiles != (rotation.CAFiles{}) {
				return errors.New("--ca-cert and --ca-key don't work with --kubeconfig, because the API takes no CA's key\n" +
					"Ask whoever runs the server to rotate it there")
			}
			return rotateFromAfar(cmd, srv, request, wait)
		}
		request.CA, err = caFiles.Read(cmd.InOrStdin())
		if err != nil {
			return err
		}
		// Fail early, with a clear error, if the server is not running.
		if _, err := srv.status(cmd.Context()); err != nil {
			return err
		}
		answer, err := rotation.Submit(cmd.Context(), srv.Run(), request)
		if err != nil {
			return err
		}
		if answer.Resumed() {
			fmt.Fprintf(cmd.ErrOrStderr(), "A rotation of %s is already running\n", kind)
		}
		if !wait {
			return nil
		}
		return srv.withClient(func(client kubernetes.Interface) error {
			return followRotation(cmd.Context(), kind, cmd.ErrOrStderr(), func() (adminapi.Progress, error) {
				report, err := status.Fetch(cmd.Context(), client)
				i := slices.IndexFunc(report.Rotations, func(r status.Rotation) bool { return r.ID == answer.RotationID })
				if i < 0 {
					return adminapi.Progress{Ended: true}, err
				}
				return adminapi.Progress{Running: &report.Rotations[i]}, nil
			})
		})
	})
	srv.declareKubeconfigFlag(cmd)
	return cmd
}

const goesOn = "The rotation goes on by itself; see `nacelle status`"

// followRotation prints the progress that poll reports, until the rotation ends or only has a long wait left.
func followRotation(ctx context.Context, kind identity.Kind, progress io.Writer, poll func() (adminapi.Progress, error)) error {
	var lastLine string
	skipHint := "\n  To continue without a node that doesn't catch up: nacelle rotate ca --skip-node NAME"
	lastAnswer := time.Now()
	for lifecycle.Sleep(ctx, 250*time.Millisecond) {
		found, err := poll()
		if err == nil && found == (adminapi.Progress{}) {
			err = errors.New("the replica that answers hasn't heard of the rotation")
		}
		if errors.Is(err, errLockedOut) {
			return err
		} else if err != nil {
			if time.Since(lastAnswer) > unreachableTimeout {
				return fmt.Errorf("%w\nThe rotation continues when the server is back", err)
			}
			continue
		}
		lastAnswer = time.Now()
		if found.Ended {
			fmt.Fprintf(progress, "The rotation of %s has ended%s\n", kind, afterRotation[kind])
			return nil
		}
		current := found.Running
		if time.Until(current.Until) > maxScheduledWait && len(current.Nodes) == 0 {
			fmt.Fprintln(progress, current.Text()+goesOn)
			return nil
		}
		line := current.Progress()
		if line == lastLine {
			continue
		}
		lastLine = line
		if len(current.Nodes) > 0 {
			line += skipHint
			skipHint = "" // show it only once
		}
		fmt.Fprintln(progress, line)
	}
	return errors.New("interrupted. " + goesOn)
}

// afterRotation holds the advice that follows the message that a rotation has ended.
var afterRotation = map[identity.Kind]string{
	identity.CA:            ". Take a new backup: nodes don't trust the CA in the old ones",
	identity.AdminAccess:   ". `nacelle kubeconfig` prints the new kubeconfig",
	identity.EncryptionKey: ". Older backups still hold the old key",
}
