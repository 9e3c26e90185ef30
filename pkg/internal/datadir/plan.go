package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// Plan says how a start will use the directory.
type Plan struct {
	// Founding means that this start makes a new cluster.
	Founding bool
	// Joining means that the data is copied from other replicas.
	Joining bool
	// Recovering means that this data becomes the whole cluster, without the other members.
	Recovering bool
	// Network is what was asked for, filled in from the cluster or else the defaults.
	Network cluster.Network
	epoch   int64
	dir     Dir
}

// Plan checks that the directory, the identity (nil if there is none) and the
// requested network belong together. It writes nothing.
func (d Dir) Plan(id *identity.Identity, requested cluster.Network) (Plan, error) {
	manifest, err := d.readManifest()
	if err != nil {
		return Plan{}, err
	}
	if manifest == nil {
		if _, err := os.Lstat(d.Etcd()); !errors.Is(err, fs.ErrNotExist) {
			return Plan{}, fmt.Errorf("data directory %s has etcd data but no %s\nRestore that file from a backup, or use an empty --data-dir", d, manifestName)
		}
	}
	if manifest == nil || manifest.Founding {
		if id != nil && id.Founded {
			return Plan{}, d.errDataGone()
		}
		network := requested.WithDefaults()
		return Plan{Founding: true, Network: network, dir: d}, network.Validate()
	}

	if err := d.checkExisting(manifest, id); err != nil {
		return Plan{}, err
	}
	network, err := keepNetwork(manifest.Network, requested)
	return Plan{Network: network, dir: d}, err
}

func (d Dir) checkExisting(manifest *Manifest, id *identity.Identity) error {
	if id == nil {
		return fmt.Errorf("data directory %s holds a cluster whose identity is missing, and without it the Secrets can't be read\nRestore %s from a backup, or use an empty --data-dir for a new cluster", d, d.Identity())
	}
	if id.ID != manifest.IdentityID {
		return fmt.Errorf("the data in %s belongs to identity %s, but the identity found is %s\nRestore the matching identity from a backup", d, manifest.IdentityID, id.ID)
	}
	if !d.hasEtcdData() {
		return d.errDataGone()
	}
	if err := d.checkNotFenced(); err != nil {
		return err
	}
	return CheckUpgrade("data directory "+string(d), manifest.KubernetesVersion, version.Kubernetes)
}

// hasEtcdData wants the log and the database. Given either alone, etcd would start afresh or panic.
func (d Dir) hasEtcdData() bool {
	member := os.DirFS(filepath.Join(d.Etcd(), "member"))
	logs, _ := fs.Glob(member, "wal/*.wal")
	database, err := fs.Stat(member, "snap/db")
	return len(logs) > 0 && err == nil && database.Size() > 0
}

func (d Dir) errDataGone() error {
	return fmt.Errorf("the identity belongs to an existing cluster, but its etcd data is missing from %s\nRestore it from a backup, or use an empty --data-dir for a new cluster", d.Etcd())
}

// keepNetwork refuses changes that would strand the addresses already given out.
func keepNetwork(made, requested cluster.Network) (cluster.Network, error) {
	if len(requested.Services) > 0 && !slices.Equal(requested.Services, made.Services) {
		return made, fmt.Errorf("--service-cidr is %s, but this cluster was made with %s, which can't change\nRemove the setting, or use an empty --data-dir for a new cluster", requested.Services, made.Services)
	}
	if len(requested.Pods) == 0 {
		return made, nil
	}
	if !made.Pods.Within(requested.Pods) {
		return made, fmt.Errorf("--pod-cidr is %s, but this cluster uses %s, which can only be widened\nRemove the setting, or use an empty --data-dir for a new cluster", requested.Pods, made.Pods)
	}
	made.Pods = requested.Pods
	return made, made.Validate()
}

// Begin readies the directory for etcd. It discards what an interrupted founding left.
func (p Plan) Begin(identityID string) error {
	if err := errors.Join(atomicfile.RemoveLeftovers(string(p.dir)), p.dir.DiscardRestore()); err != nil {
		return err
	}
	if p.Joining {
		// A learner may be given its vote at any moment, so from now on its data counts.
		if err := p.dir.SetAsideEtcd(); err != nil {
			return err
		}
		return p.dir.writeManifest(Manifest{IdentityID: identityID, Copying: true, Epoch: p.epoch, Network: p.Network})
	}
	if !p.Founding {
		return nil
	}
	if err := os.RemoveAll(p.dir.Etcd()); err != nil {
		return err
	}
	return p.dir.writeManifest(Manifest{IdentityID: identityID, Founding: true, Network: p.Network})
}

// Commit records that etcd holds the cluster. It must precede the first API request.
func (p Plan) Commit(identityID string) error {
	return p.dir.writeManifest(Manifest{IdentityID: identityID, Epoch: p.epoch, Network: p.Network})
}
