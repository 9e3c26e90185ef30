package server

import (
	"context"
	"fmt"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/kubeflags"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
)

// nodeUpgradeWarnings says whether the upgrade of the workers is running, is waiting or has halted, and which nodes it skips.
// It makes a request only while a worker has another binary than the server.
func (s *server) nodeUpgradeWarnings(ctx context.Context) []string {
	plan := nodeupgrade.Plan{Target: nodeupgrade.OwnVersion()}
	for _, node := range s.listNodes() {
		plan.Add(node)
	}
	if plan.Outdated() == 0 || s.wiring.checkQuorum() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, healthCheckTimeout)
	defer cancel()
	record, err := nodeupgrade.Read(ctx, s.client())
	if err != nil {
		return []string{fmt.Sprintf("Can't tell whether the workers are being upgraded: %v.", err)}
	}
	return record.Rollout.Warnings(plan, kubeflags.ServedMinor(), s.config.WorkerUpgrades.Automatic)
}
