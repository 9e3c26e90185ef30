package replica

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

const recoveryTimeout = 10 * time.Minute

// Recover makes this replica's data the whole cluster, after the others were
// lost for good. The decision is kept in the identity, where every replica sees
// it before it starts, so one that returns gives up its old data.
func Recover(ctx context.Context, store identity.Store, host cluster.ReplicaHost, dir datadir.Dir, run rundir.Dir, progress io.Writer) error {
	state, err := run.State()
	if err != nil {
		return fmt.Errorf("the sidecar hasn't started: %w", err)
	}
	circle := circle{host, run}
	everyone := append(circle.others(state.Replicas), host)
	// Asked twice, so that an election isn't taken for a loss.
	for _, pause := range []time.Duration{0, 2 * electionTime} {
		lifecycle.Sleep(ctx, pause)
		for i, answer := range circle.probe(ctx, 0, everyone...) {
			if answer.HasLeader {
				return fmt.Errorf("%s is part of a quorum, so there is nothing to recover\nA replica that lost its data rejoins by itself; see `nacelle status`", everyone[i].Name())
			}
			if err := checkScaledAway(answer.Voters, state.Replicas); err != nil {
				return err
			}
		}
	}
	id, err := identity.Update(ctx, store, func(id *identity.Identity) (bool, error) {
		id.Recovery = identity.Recovery{Epoch: id.Recovery.Epoch + 1, Survivor: host.Ordinal}
		return true, dir.CheckSurvivor(id)
	})
	if err != nil {
		return err
	}

	fmt.Fprintf(progress, "Recovering from %s; its server restarts\n", host.Name())
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	for lifecycle.Sleep(ctx, 500*time.Millisecond) {
		if answer := circle.probe(ctx, 0, host)[0]; answer.HasLeader && answer.Epoch == id.Recovery.Epoch {
			fmt.Fprintln(progress, "etcd has a quorum again. The other replicas copy its data as they start")
			return nil
		}
	}
	return fmt.Errorf("the recovery is recorded and goes on, but hasn't finished\nSee the log of the server container in %s", host.Name())
}
