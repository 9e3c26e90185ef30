package sidecar

import (
	"context"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// environment is everything that depends on where the sidecar runs. Its implementations are inProcess and inPod.
type environment interface {
	// observe returns the current state of the environment. It makes no request.
	observe() observation
	// role says whether this sidecar's server is the leader.
	role() rundir.Role
	// checkReplicas returns an error unless all servers are ready, and have the same binary and settings. It makes no request.
	checkReplicas() error
	// manifestsDelay is how long an object must be absent from the files of --manifests before it is deleted.
	manifestsDelay() time.Duration
	// heartbeat does the work that is due every few seconds, whether or not the credentials could be synced.
	heartbeat(ctx context.Context) error
	// publish copies the admin's kubeconfig and the join command to the place where users get them.
	publish(ctx context.Context, client kubernetes.Interface, settings cluster.Settings) error
	// runPublisher publishes whenever that is needed, and at once when wake fires. It calls attempted after each attempt.
	// It returns when ctx ends, or earlier if the environment has nothing to publish.
	runPublisher(ctx context.Context, client kubernetes.Interface, settings cluster.Settings, wake lifecycle.Trigger, attempted func())
}

// observation is the state of the environment at one moment.
type observation struct {
	// settings are the configured settings, plus the endpoint and names of the tenant's Service if there is one.
	settings cluster.Settings
	// internalServer is the API's URL for kubeconfigs while the cluster has no endpoint.
	internalServer string
	// etcdPeerNames are the DNS names at which other members reach this server's etcd.
	etcdPeerNames []string
	// ordinal is this server's number, and replicas is the desired number of servers.
	ordinal, replicas int
	// verifySeconds is the time between verifications of backups, or 0.
	verifySeconds int64
	// declaredRotations is the chart's rotation.Annotation, or empty.
	declaredRotations string
	// move is the operator's order for a tenant move, or zero.
	move moveproto.Order
	// published describes the admin's kubeconfig as this sidecar last published it. It is nil if another sidecar publishes, or none.
	published *status.Credential
}

// settingsFor returns the settings for the cluster with that identity. An imported cluster keeps its own pod network,
// kube-proxy and DNS, so Nacelle's are turned off.
func (o observation) settingsFor(id *identity.Identity) cluster.Settings {
	settings := o.settings
	if id.Imported != nil {
		settings.PodNetwork, settings.KubeProxy, settings.DNS = false, false, false
		settings.NodesInPodRange = id.Imported.NodesInPodRange
	}
	if settings.NetworkPolicy == nil && settings.PodNetwork && id.HasNetworkPolicyByDefault() {
		settings.NetworkPolicy = new(true)
	}
	return settings
}

// publicServer returns the API's URL for kubeconfigs and cluster-info.
func (o observation) publicServer() string {
	if o.settings.Endpoint.IsZero() {
		return o.internalServer
	}
	return o.settings.Endpoint.URL()
}
