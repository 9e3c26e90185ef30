// Package sidecar looks after a control plane's identity, certificates and
// join objects. It reaches the server only through files and the API, also
// when both run in one process.
package sidecar

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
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
	// CAFiles name the user's own CA, if any.
	CAFiles rotation.CAFiles
	// Changed is pulled when there may be something to issue.
	Changed lifecycle.Trigger
	// Pod is nil when the sidecar runs in the server's own process.
	Pod *Pod

	problems problems
	// issuing lets one round at a time write the files. issuedFor is the generation of the identity that they come from.
	issuing   sync.Mutex
	issuedFor int64
	rotating  atomic.Bool
	// issued is pulled when that generation changes, and toPublish when the admin's kubeconfig does.
	issued, toPublish lifecycle.Trigger
	// published is the admin's kubeconfig as this replica last put it in the hosting cluster.
	published atomic.Pointer[status.Credential]
}

// EnsureIdentity returns the stored identity, and makes one if there is none.
func (s *Sidecar) EnsureIdentity(ctx context.Context, now time.Time) (*identity.Identity, error) {
	store := s.Store
	id, err := identity.Update(ctx, store, (*identity.Identity).EnsureSnapshotKey)
	if !errors.Is(err, identity.ErrNotFound) {
		return id, err
	}
	if id, err = s.host(now).NewIdentity(); err != nil {
		return nil, err
	}
	if err = store.Save(ctx, id); errors.Is(err, identity.ErrConflict) {
		return store.Load(ctx)
	}
	return id, err
}

// settings adds to the configured ones what the pod's Service says.
func (s *Sidecar) settings() cluster.Settings {
	if s.Pod == nil {
		return s.Cluster
	}
	addresses := s.Pod.addresses()
	settings := s.Cluster
	settings.Endpoint = cmp.Or(settings.Endpoint, addresses.Outside)
	return settings.WithAPINames(slices.Concat(settings.APINames, addresses.Names)...)
}

// settingsFor leaves an imported cluster its own network, kube-proxy and DNS.
func (s *Sidecar) settingsFor(id *identity.Identity) cluster.Settings {
	settings := s.settings()
	if id.Imported != nil {
		settings.PodNetwork, settings.KubeProxy, settings.DNS = false, false, false
	}
	return settings
}

// publicServer is the URL that kubeconfigs and cluster-info hold.
func (s *Sidecar) publicServer(settings cluster.Settings) string {
	switch {
	case !settings.Endpoint.IsZero():
		return settings.Endpoint.URL()
	case s.Pod != nil:
		return s.Pod.addresses().InCluster.URL()
	default:
		return s.LocalServer
	}
}

// problems holds the last error of each duty, for the server's status.
type problems struct {
	mu     sync.Mutex
	byDuty map[string]string
}

func (p *problems) exist() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.byDuty) > 0
}

// report records how a duty went, and returns err.
func (s *Sidecar) report(ctx context.Context, duty string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.problems.mu.Lock()
	defer s.problems.mu.Unlock()
	if s.problems.byDuty == nil {
		s.problems.byDuty = map[string]string{}
	}
	if delete(s.problems.byDuty, duty); err != nil {
		s.problems.byDuty[duty] = duty + ": " + err.Error()
	}
	text := strings.Join(slices.Sorted(maps.Values(s.problems.byDuty)), "\n")
	return errors.Join(err, s.Run.Write(rundir.SidecarProblem, []byte(text)))
}
