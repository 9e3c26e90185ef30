package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/handover"
	"github.com/nacelle-k8s/nacelle/pkg/internal/hosting"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/memory"
	"github.com/nacelle-k8s/nacelle/pkg/internal/replica"
	"github.com/nacelle-k8s/nacelle/pkg/internal/server"
	"github.com/nacelle-k8s/nacelle/pkg/internal/sidecar"
)

var errNotInPod = errors.New("this command runs in the sidecar container of a tenant's pod, where --tenant and --replica-host are set\n" +
	"Outside a pod, `nacelle server` is a whole control plane")

func declareTenant(set *config.Set, name *string) {
	config.Value(set, name, "tenant", "", "`name` of the tenant's StatefulSet and Service", config.Text)
}

func newSidecar() *cobra.Command {
	var cfg server.Config
	var tenant string
	pod, changed := &sidecar.Pod{}, lifecycle.NewTrigger()
	return withSettings(&cobra.Command{
		Use:   "sidecar",
		Short: "Look after a tenant's identity and joining, as its pod's second container",
		Long:  "Look after a tenant's identity and joining, as its pod's second container.\nThe chart runs this. It takes the server's settings, and a few of its own.",
		Args:  noArgs,
	}, "", func(set *config.Set) {
		declareTenant(set, &tenant)
		config.Value(set, &pod.NodeHost, "node-port-host", "", "`host` at which the Service's NodePort is reached, if there is no --endpoint", cluster.ParseHost)
		config.Value(set, &pod.JoinTTL, "publish-join", "", "publish a join command whose tokens last this `duration`", config.Duration(10*time.Second))
		cfg.Declare(set)
	}, func(cmd *cobra.Command, _ []string) (err error) {
		if tenant == "" || cfg.ReplicaHost.IsZero() {
			return errNotInPod
		}
		cfg.Cluster.Network = cfg.Cluster.WithDefaults()
		if err := errors.Join(cfg.Cluster.Validate(), logging.Setup(cfg.Verbosity)); err != nil {
			return err
		}
		logging.Resume()
		followMemoryLimit()
		go memory.Pace(cmd.Context())
		if pod.Tenant, err = hosting.Connect(cmd.Context(), tenant, changed.Pull); cmd.Context().Err() != nil {
			return nil //nolint:nilerr // it was asked to stop
		} else if err != nil {
			return err
		}
		pod.Host, pod.Data = cfg.ReplicaHost, cfg.DataDir
		duties := cfg.NewSidecar(pod.Tenant.Identity(), cfg.ListenAddress())
		duties.Pod, duties.Changed = pod, changed
		return duties.RunInPod(cmd.Context())
	})
}

func newRecover() *cobra.Command {
	var local target
	var tenant string
	var host cluster.ReplicaHost
	return withSettings(&cobra.Command{
		Use:   "recover",
		Short: "After the other replicas are lost for good, go on from this one's data",
		Long: "Make this replica's data the whole cluster, after the other replicas are lost for good.\n" +
			"Writes that only they had are lost. It refuses while any replica is part of a quorum.",
		Example: "  kubectl exec tenant-0 -c sidecar -- nacelle recover",
		Args:    noArgs,
	}, "", func(set *config.Set) {
		local.declareLocal(set)
		declareTenant(set, &tenant)
		config.Value(set, &host, "replica-host", "", "the pod's stable DNS `name`", cluster.ParseReplicaHost)
	}, func(cmd *cobra.Command, _ []string) error {
		if tenant == "" || host.IsZero() {
			return errNotInPod
		}
		logging.Resume() // the hosting cluster may be unreachable
		connected, err := hosting.Connect(cmd.Context(), tenant, func() {})
		if err != nil {
			return err
		}
		if err := (handover.Side{Dir: local.DataDir, Run: local.Run()}).CheckLost(cmd.Context()); err != nil {
			return err
		}
		return replica.Recover(cmd.Context(), connected.Identity(), host, local.DataDir, local.Run(), cmd.ErrOrStderr())
	})
}
