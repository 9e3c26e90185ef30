package cli

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/memory"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/processlog"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/replica"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/server"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/sidecar"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/sidecar/hostcluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tenantmove"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bugreport"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

var errNotInPod = errors.New("this command runs in the sidecar container of a tenant's pod, where --tenant and --replica-host are set\n" +
	"Outside a pod, `nacelle server` is a complete control plane and needs no sidecar")

func declareTenant(set *config.Set, name *string) {
	config.Value(set, name, "tenant", "", "`name` of the tenant's StatefulSet and Service", config.Text)
}

func newSidecar() *cobra.Command {
	var cfg server.Config
	var pod sidecar.Pod
	var settings *config.Set
	return withSettings(&cobra.Command{
		Use:   "sidecar",
		Short: "Manage a tenant's identity, certificates and join objects, as its pod's second container",
		Long: "Manage a tenant's identity, certificates and join objects, as its pod's second container.\n" +
			"The chart runs this command. It takes the server's settings, and a few of its own.",
		Args: noArgs,
	}, "", func(set *config.Set) {
		declareTenant(set, &pod.Tenant)
		config.Value(set, &pod.NodePortHost, "node-port-host", "",
			"`host` at which the Service's NodePort is reached, if there is no --endpoint", cluster.ParseHost)
		config.Value(set, &pod.JoinTTL, "publish-join", "",
			"publish a join command, whose token is valid for this `duration`", config.Duration(10*time.Second))
		cfg.Declare(set)
		settings = set
	}, func(cmd *cobra.Command, _ []string) error {
		if pod.Tenant == "" || cfg.ReplicaHost.IsZero() {
			return errNotInPod
		}
		cfg.Cluster.Network = cfg.Cluster.WithDefaults()
		if err := cfg.Cluster.Validate(); err != nil {
			return err
		}
		if err := logging.Setup(cfg.Verbosity); err != nil {
			return err
		}
		logging.Resume()
		followMemoryLimit()
		go memory.TuneGC(cmd.Context())
		pod.Host, pod.Data = cfg.ReplicaHost, cfg.DataDir
		pod.VolumeSize = cfg.Storage.VolumeSize
		log := processlog.Start(processlog.Sidecar, cfg.Run(), &bugreport.DescribeSettings(settings.Given(), os.Environ()).Redactor)
		log.Persist()
		err := sidecar.RunInPod(cmd.Context(), cfg.SidecarConfig(cfg.ListenAddress()), pod)
		log.Exit(cmd.Context(), err)
		return err
	})
}

func newRecover() *cobra.Command {
	var local target
	var tenant string
	var host cluster.ReplicaHost
	return withSettings(&cobra.Command{
		Use:   "recover",
		Short: "Recover the cluster from this replica's data, after the other replicas are permanently lost",
		Long: "Recover the cluster from this replica's data, after the other replicas are permanently lost.\n" +
			"Writes that only they had are lost. The command refuses to run while any replica is part of a quorum.",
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
		logging.Resume() // upstream's log says why, if the hosting cluster is unreachable
		connected, err := hostcluster.Connect(cmd.Context(), tenant, func() {})
		if err != nil {
			return err
		}
		side := tenantmove.Side{Dir: local.DataDir, Run: local.Run()}
		if err := side.CheckRecoverable(cmd.Context()); err != nil {
			return err
		}
		return replica.Recover(cmd.Context(), connected.Identity(), host, local.DataDir, local.Run(), cmd.ErrOrStderr())
	})
}
