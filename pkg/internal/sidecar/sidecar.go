// Package sidecar looks after a control plane's identity, certificates and
// join objects. It reaches the server only through files and the API, also
// when both run in one process.
package sidecar

import (
	"context"
	"errors"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// Sidecar is the configuration of those duties.
type Sidecar struct {
	Store   identity.Store
	Run     rundir.Dir
	Cluster cluster.Settings
	// LocalServer is the API's URL as seen from the server's own machine.
	LocalServer string
	// AdminKubeconfig is the path of the file to keep current.
	AdminKubeconfig string
	CertLifetime    time.Duration
}

// EnsureIdentity returns the stored identity, and makes one if there is none.
func EnsureIdentity(ctx context.Context, store identity.Store, now time.Time) (*identity.Identity, error) {
	id, err := store.Load(ctx)
	if !errors.Is(err, identity.ErrNotFound) {
		return id, err
	}
	if id, err = identity.New(now); err != nil {
		return nil, err
	}
	if err = store.Save(ctx, id); errors.Is(err, identity.ErrConflict) {
		return store.Load(ctx)
	}
	return id, err
}

// publicServer is the URL that kubeconfigs and cluster-info hold.
func (s *Sidecar) publicServer() string {
	if s.Cluster.Endpoint.IsZero() {
		return s.LocalServer
	}
	return s.Cluster.Endpoint.URL()
}
