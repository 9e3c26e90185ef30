package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
)

const (
	rolloutPollPeriod = 500 * time.Millisecond
	// rolloutPatience is how long the command waits for a server that is unreachable, or that doesn't take up the request.
	rolloutPatience = 5 * time.Minute
)

func newUpgradeNodes() *cobra.Command {
	var srv target
	var request nodeupgrade.Request
	return withSettings(&cobra.Command{
		Use:   "nodes",
		Short: "Upgrade all workers to the control plane's version of Nacelle, through the API",
		Long: `Upgrade the workers that "nacelle join" joined to the control plane's binary, and show the progress.

Each node downloads and verifies the binary, and restarts its agent. If the kubelet's minor version changes, the
node is drained first, within the limits of PodDisruptionBudgets. Otherwise its pods keep running. A node that
doesn't become Ready goes back to its former binary, and no further node is upgraded.

The server does the work, so it goes on if you interrupt the command. Run the command again to follow it, or to
go on after a failure. It exits with 0 only if every such worker runs the control plane's binary.`,
		Example: `  # Upgrade the workers of the server on this machine, one at a time.
  nacelle upgrade nodes

  # Upgrade a remote server's workers, three at a time.
  nacelle upgrade nodes --kubeconfig tenant.kubeconfig --max-unavailable 3`,
		Args: noArgs,
	}, "", func(set *config.Set) {
		srv.declare(set)
		config.Value(set, &request.MaxUnavailable, "max-unavailable", "1", "`number` of nodes to upgrade at a time",
			config.Integer(1, nodeupgrade.MaxUnavailableLimit))
		config.Value(set, &request.DrainTimeout.Duration, "drain-timeout", nodeupgrade.DefaultDrainTimeout.String(),
			"`duration` after which a node that is not drained fails", config.Duration(time.Second))
		config.Value(set, &request.ReadyTimeout.Duration, "ready-timeout", nodeupgrade.DefaultReadyTimeout.String(),
			"`duration` after which a node that is not Ready goes back to its former binary", config.Duration(20*time.Second))
		config.Bool(set, &request.Force, "force", false, "let a drain evict pods that no controller will replace")
		config.Bool(set, &request.Cancel, "cancel", false, "halt the running upgrade instead; nodes that are already restarting finish")
	}, func(cmd *cobra.Command, _ []string) error {
		request.ID = rand.Text()
		return srv.withClient(func(client kubernetes.Interface) error {
			return upgradeNodes(cmd.Context(), client, request, cmd.ErrOrStderr())
		})
	})
}

func upgradeNodes(ctx context.Context, client kubernetes.Interface, request nodeupgrade.Request, progress io.Writer) error {
	settings, err := cluster.FetchSettings(ctx, client)
	if err != nil {
		return err
	}
	if !settings.NodeUpgrades {
		return errors.New("the server is from before `nacelle upgrade nodes`\n" +
			"Upgrade it first, or run `sudo nacelle upgrade` on each worker")
	}
	before, err := nodeupgrade.Read(ctx, client)
	if err != nil {
		return err
	}
	if request.Cancel && before.Rollout.Phase != nodeupgrade.Running && before.Request.ID == before.Rollout.RequestID {
		fmt.Fprintln(progress, "No upgrade of the workers is running")
		return nil
	}
	if err := nodeupgrade.Submit(ctx, client, request); err != nil {
		return err
	}
	rollout, err := followRollout(ctx, client, before.Rollout.EventCount, progress)
	switch {
	case err != nil:
		return err
	case request.Cancel:
		fmt.Fprintln(progress, "The upgrade of the workers has stopped")
		return nil
	case rollout.Phase == nodeupgrade.Refused:
		return errors.New(rollout.Problem)
	case rollout.Phase != nodeupgrade.Complete:
		return fmt.Errorf("the upgrade has halted: %s\nTo go on, run `nacelle upgrade nodes` again", rollout.Problem)
	}
	for _, line := range rollout.Skipped.Lines(math.MaxInt) {
		fmt.Fprintln(progress, "Skipped", line)
	}
	if skipped := rollout.Skipped.Joined(); skipped > 0 {
		return fmt.Errorf("not every worker runs %s: %d upgraded, %d skipped\nThe lines above say what to do",
			rollout.Target, rollout.Upgraded, skipped)
	}
	fmt.Fprintf(progress, "Every worker that `nacelle join` joined runs %s; %d upgraded\n", rollout.Target, rollout.Upgraded)
	return nil
}

// followRollout prints the events after the first printed ones, and returns the Rollout when the last request has been carried out.
// It outlasts a restart of the server.
func followRollout(ctx context.Context, client kubernetes.Interface, printed int, progress io.Writer) (nodeupgrade.Rollout, error) {
	lastSeen, wasReachable := time.Now(), true
	for lifecycle.Sleep(ctx, rolloutPollPeriod) {
		record, err := nodeupgrade.Read(ctx, client)
		if err != nil && wasReachable && ctx.Err() == nil {
			fmt.Fprintf(progress, "Waiting for the server: %v\n", err)
		}
		wasReachable = err == nil
		switch rollout := record.Rollout; {
		case err != nil:
		case record.Request.ID == "":
			return rollout, fmt.Errorf("the ConfigMap kube-system/%s was deleted\nCheck for cordoned nodes, and run this again",
				nodeupgrade.ConfigMap)
		case rollout.RequestID != record.Request.ID:
			err = errors.New("the server has not taken up the request\nSee `nacelle status`, and the log of the leader's sidecar")
		default:
			for _, event := range rollout.EventsAfter(printed) {
				fmt.Fprintln(progress, event)
			}
			if rollout.Phase != nodeupgrade.Running {
				return rollout, nil
			}
			lastSeen, printed = time.Now(), rollout.EventCount
		}
		if err != nil && time.Since(lastSeen) > rolloutPatience {
			return nodeupgrade.Rollout{}, err
		}
	}
	return nodeupgrade.Rollout{}, errors.New("interrupted, but the server goes on upgrading the workers\n" +
		"Run this again to follow it, or with --cancel to halt it")
}
