package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// Plan describes what a start of the server will do with the data directory.
type Plan struct {
	// Bootstrapping means that this start creates a new cluster.
	Bootstrapping bool
	// Joining means that this start copies the data from other replicas.
	Joining bool
	// Recovering means that the cluster has lost its quorum, and restarts with this member as its only one.
	Recovering bool
	// Network holds the requested address ranges. Ranges that weren't requested are those of the existing cluster, or
	// else the defaults.
	Network cluster.Network
	// Version is the minor version of Kubernetes to serve, or zero to follow the binary. Serving sets it.
	Version cluster.Minor
	// Previous is what last served the data. It is zero unless the data is complete. Serving sets it.
	Previous cluster.Versions
	epoch    int64
	// copying means that an earlier start was interrupted while it copied the data from other replicas.
	copying bool
	dir     Dir
}

// Plan decides whether a start bootstraps a new cluster or uses the existing data. It fails unless the directory, the
// identity and the requested address ranges belong together. id is nil if there is no identity. Plan writes nothing.
// Call Serving on its result.
func (d Dir) Plan(id *identity.Identity, requested cluster.Network) (Plan, error) {
	manifest, err := d.readManifest()
	if err != nil {
		return Plan{}, err
	}
	if manifest == nil && exists(d.member()) {
		return Plan{}, fmt.Errorf("data directory %s has etcd data but no %s\n"+
			"Restore that file from a backup, or use an empty --data-dir", d, manifestName)
	}
	if manifest == nil || manifest.Bootstrapping {
		if id != nil && id.Initialized {
			return Plan{}, d.errDataGone()
		}
		network := requested.WithDefaults()
		return Plan{Bootstrapping: true, Network: network, dir: d}, network.ValidateNew()
	}

	if err := d.checkExisting(manifest, id); err != nil {
		return Plan{}, err
	}
	network, err := mergeNetwork(manifest.Network, requested)
	return Plan{Network: network, copying: manifest.Copying, dir: d}, err
}

// HasCompleteData reports whether etcd will start from a complete copy of the cluster's data.
func (p Plan) HasCompleteData() bool { return !p.Bootstrapping && !p.Joining && !p.copying }

// checkExisting fails unless the existing data can be served with this identity.
func (d Dir) checkExisting(manifest *Manifest, id *identity.Identity) error {
	if id == nil {
		return fmt.Errorf("data directory %s holds a cluster whose identity is missing, and without it the Secrets can't be read\n"+
			"Restore %s from a backup, or use an empty --data-dir for a new cluster", d, d.Identity())
	}
	if id.ID != manifest.IdentityID {
		return fmt.Errorf("the data in %s belongs to identity %s, but the identity found is %s\n"+
			"Restore the matching identity from a backup", d, manifest.IdentityID, id.ID)
	}
	if !d.hasEtcdData() {
		return d.errDataGone()
	}
	return d.checkNotFenced()
}

// hasEtcdData reports whether both etcd's log and its database exist. With only one of them, etcd would start empty or
// panic.
func (d Dir) hasEtcdData() bool {
	member := os.DirFS(d.member())
	logs, _ := fs.Glob(member, "wal/*.wal")
	database, err := fs.Stat(member, "snap/db")
	return len(logs) > 0 && err == nil && database.Size() > 0
}

// ErrDataGone means that a cluster has lost its etcd data.
var ErrDataGone = errors.New("the identity belongs to an existing cluster, but its etcd data is missing")

func (d Dir) errDataGone() error {
	return fmt.Errorf("%w from %s\nRestore it from a backup, or use an empty --data-dir for a new cluster", ErrDataGone, d.Etcd())
}

// mergeNetwork applies the requested address ranges to those of an existing cluster. It refuses a change that would
// leave assigned addresses outside their range.
func mergeNetwork(existing, requested cluster.Network) (cluster.Network, error) {
	if len(requested.Services) > 0 && !slices.Equal(requested.Services, existing.Services) {
		return existing, fmt.Errorf("--service-cidr is %s, but this cluster was made with %s, which can't change\n"+
			"Remove the setting, or use an empty --data-dir for a new cluster", requested.Services, existing.Services)
	}
	if len(requested.Pods) == 0 {
		return existing, nil
	}
	if !existing.Pods.Within(requested.Pods) {
		return existing, fmt.Errorf("--pod-cidr is %s, but this cluster uses %s, which can only be widened\n"+
			"Remove the setting, or use an empty --data-dir for a new cluster", requested.Pods, existing.Pods)
	}
	widened := cluster.Network{Services: existing.Services, Pods: requested.Pods}
	return widened, widened.ValidateChange(existing)
}

// Begin prepares the directory before etcd starts. It deletes what an interrupted restore or bootstrap has left, and
// sets the old data aside if this replica is joining.
func (p Plan) Begin(identityID string) error {
	leftoversErr := atomicfile.RemoveLeftovers(string(p.dir))
	restoreErr := p.dir.DiscardRestore()
	if err := errors.Join(leftoversErr, restoreErr); err != nil {
		return err
	}
	if err := p.dir.recordEtcdOwner(); err != nil {
		return err
	}
	if p.Joining {
		// A learner can be promoted at any moment, so the data that it is about to copy must not be discarded at the
		// next start. That is why the manifest says Copying here, and not Bootstrapping.
		if err := p.dir.SetAsideEtcd(); err != nil {
			return err
		}
		return p.writeManifest(Manifest{IdentityID: identityID, Copying: true, Epoch: p.epoch, Network: p.Network})
	}
	if !p.Bootstrapping {
		return nil
	}
	if err := os.RemoveAll(p.dir.member()); err != nil {
		return err
	}
	return p.writeManifest(Manifest{IdentityID: identityID, Bootstrapping: true, Network: p.Network})
}

// Commit records that etcd now holds the cluster's data. It must be called before the first API request is served.
func (p Plan) Commit(identityID string) error {
	return p.writeManifest(Manifest{IdentityID: identityID, Epoch: p.epoch, Network: p.Network})
}
