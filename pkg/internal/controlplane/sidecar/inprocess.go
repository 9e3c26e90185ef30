package sidecar

import (
	"context"

	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// NewInProcess returns a sidecar that runs in a single server's own process, and stores the identity in store.
func NewInProcess(cfg Config, store identity.Store) *Sidecar {
	return newSidecar(cfg, store, inProcess{config: cfg}, lifecycle.NewTrigger(), newProblemFile(cfg.Run))
}

// inProcess is the environment of a sidecar in a single server's process. There are no peers, and no hosting cluster to publish to.
type inProcess struct{ config Config }

func (p inProcess) observe() observation {
	return observation{settings: p.config.Cluster, internalServer: p.config.LocalServer, replicas: 1}
}

func (inProcess) role() rundir.Role { return rundir.RoleLeader }

func (inProcess) checkReplicas() error { return nil }

func (inProcess) heartbeat(context.Context) error { return nil }

func (inProcess) publish(context.Context, kubernetes.Interface, cluster.Settings) error { return nil }

func (inProcess) runPublisher(_ context.Context, _ kubernetes.Interface, _ cluster.Settings, _ lifecycle.Trigger, attempted func()) {
	attempted()
}
