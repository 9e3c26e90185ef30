package operator

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/serverstatus"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
)

// planeCache holds what the operator keeps in memory for one control plane between reconciliations: mostly clients, and
// results that are expensive to compute. After a restart, the operator rebuilds it.
type planeCache struct {
	uid types.UID
	// local is the client for the operator's own cluster.
	local *applier.Objects
	// tenantAPI is the connection to the control plane's own API.
	tenantAPI connection
	// issuedFrom is the digest of the user's kubeconfig that tenantAPI's token was obtained with. Only External has one.
	issuedFrom string
	// current is for the place where a Hosted control plane's pods are, and target for the target of a tenant move.
	current, target siteCache
	lastTrialJoin   trialJoin
	// reports holds what a Hosted control plane's servers last reported.
	reports serverstatus.Tracker
	// hooks is a copy of status.hooks. It keeps the list of the hooks' objects from being lost when writing the status fails.
	hooks []api.HookStatus
}

// siteCache is the part of a planeCache that belongs to one hosting cluster.
type siteCache struct {
	// connection is unused if the hosting cluster is the operator's own.
	connection connection
	tenant     tenant.Cache
}

// planeCaches holds the planeCache of each control plane. It is safe for concurrent use.
type planeCaches struct {
	// live and informers are the operator's own cluster, without and with a cache.
	live      client.Client
	informers client.Reader

	mu      sync.Mutex
	byOwner map[remote.Owner]*planeCache
}

// get returns a control plane's cache. An object that was deleted and created again under the same name gets a new one.
func (c *planeCaches) get(owner remote.Owner, uid types.UID) *planeCache {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.byOwner[owner]; cached != nil {
		if cached.uid == uid {
			return cached
		}
		cached.close()
	}
	c.byOwner[owner] = &planeCache{uid: uid, local: applier.In(c.live, c.informers, owner)}
	return c.byOwner[owner]
}

// drop closes a control plane's connections, and discards its cache.
func (c *planeCaches) drop(owner remote.Owner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.byOwner[owner]; cached != nil {
		cached.close()
		delete(c.byOwner, owner)
	}
}

func (c *planeCache) close() {
	c.current.connection.close()
	c.target.connection.close()
	c.tenantAPI.close()
}
