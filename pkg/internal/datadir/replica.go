package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// PlanReplica is Plan for one of several replicas, whose data the others can
// replace. Only replica 0 ever founds, and only while the identity isn't founded.
func (d Dir) PlanReplica(state rundir.State, ordinal int, requested cluster.Network) (Plan, error) {
	id := &identity.Identity{ID: state.IdentityID, Founded: state.Founded}
	manifest, err := d.readManifest()
	if err != nil {
		return Plan{}, err
	}
	_, statErr := os.Lstat(d.Etcd())
	unexplainedData := manifest == nil && !errors.Is(statErr, fs.ErrNotExist)
	belongsToACluster := manifest != nil && !manifest.Founding
	ownData := belongsToACluster && (d.hasEtcdData() || manifest.IdentityID != id.ID)
	nobodyElseHasData := ordinal == 0 && (!state.Founded || state.Replicas == 1)
	// Data from before a recovery or a restore must never run again: two old replicas
	// would make a quorum of their own. So its version doesn't matter either.
	outdated := ownData && manifest.IdentityID == id.ID && manifest.Epoch < state.Recovery.Epoch
	if outdated && ordinal != state.Recovery.Survivor || !unexplainedData && !ownData && !nobodyElseHasData {
		network := requested.WithDefaults()
		return Plan{Joining: true, Network: network, epoch: state.Recovery.Epoch, dir: d}, network.Validate()
	}

	plan, err := d.Plan(id, requested)
	plan.epoch, plan.Recovering = state.Recovery.Epoch, outdated
	return plan, err
}

// HoldsCluster reports whether the directory belongs to a cluster that was founded.
func (d Dir) HoldsCluster() (bool, error) {
	manifest, err := d.readManifest()
	return manifest != nil && !manifest.Founding, err
}

// CheckSurvivor fails unless the directory could be recovered from.
func (d Dir) CheckSurvivor(id *identity.Identity) error {
	manifest, err := d.readManifest()
	if err != nil {
		return err
	}
	if manifest == nil || manifest.Founding || manifest.Copying || manifest.IdentityID != id.ID || !d.hasEtcdData() {
		return fmt.Errorf("this replica has no whole copy of the cluster's data in %s\nRun the command in the replica that survived", d)
	}
	return nil
}

// SetAsideEtcd makes room for a copy from the other replicas. The data that was
// there stays in etcd.former, until the next time.
func (d Dir) SetAsideEtcd() error {
	former := d.Etcd() + ".former"
	// A copy that was cut off must not take the place of the data from before it.
	if manifest, _ := d.readManifest(); !d.hasEtcdData() || manifest != nil && manifest.Copying && exists(former) {
		return os.RemoveAll(d.Etcd())
	}
	if err := os.RemoveAll(former); err != nil {
		return err
	}
	if err := os.Rename(d.Etcd(), former); err != nil {
		return err
	}
	return atomicfile.Sync(string(d))
}
