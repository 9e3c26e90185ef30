package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
)

// memory is what the operator keeps of one control plane between passes. Losing it costs little but work.
type memory struct {
	uid types.UID
	// local is the operator's own cluster, remoteHosting that of spec.hosting, and served the control plane's.
	local                 *owned.Objects
	remoteHosting, served remote
	// issuedFrom is the digest of the kubeconfig that served's credential was swapped for.
	issuedFrom string
	pods       tenant.Memory
	// destination and arriving are remoteHosting and pods for where a move leads.
	destination remote
	arriving    tenant.Memory
	rehearsal   rehearsal
	// hooks is the record of their objects, which must not be lost when the status can't be written.
	hooks []api.HookStatus
}

// remote is another cluster, once it has a connection.
type remote struct {
	*access.Connection
	objects *owned.Objects
}

// use connects anew if the credential has changed.
func (r *remote) use(credential access.Credential, owner access.Owner) error {
	if r.Connection != nil && r.Credential == credential {
		return nil
	}
	connection, err := credential.Connect()
	if err != nil {
		return err
	}
	mapper := &smallMapper{connection: connection, known: map[schema.GroupVersionKind]*meta.RESTMapping{}}
	cluster, err := client.New(connection.Config, client.Options{HTTPClient: connection.HTTP, Mapper: mapper})
	if err != nil {
		return err
	}
	r.close()
	if r.Connection = connection; r.objects == nil {
		r.objects = owned.In(cluster, nil, owner)
	}
	r.objects.Client = cluster
	return nil
}

func (r *remote) close() {
	if r.Connection != nil {
		r.Close()
	}
}

func (o *operator) memoryOf(owner access.Owner, uid types.UID) *memory {
	o.mu.Lock()
	known := o.memories[owner]
	o.mu.Unlock()
	if known != nil && known.uid == uid {
		return known
	}
	o.forget(owner)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.memories[owner] = &memory{uid: uid, local: owned.In(o.live, o.cache, owner)}
	return o.memories[owner]
}

func (o *operator) forget(owner access.Owner) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if known := o.memories[owner]; known != nil {
		known.remoteHosting.close()
		known.destination.close()
		known.served.close()
		delete(o.memories, owner)
	}
}

// kubeconfigIn reads a user's kubeconfig, from the control plane's own namespace and no other.
func (p *pass) kubeconfigIn(ctx context.Context, ref api.SecretKey) (access.Credential, error) {
	var secret corev1.Secret
	if err := p.live.Get(ctx, client.ObjectKey{Namespace: p.plane.Namespace, Name: ref.Name}, &secret); err != nil {
		return access.Credential{}, problem.New("KubeconfigMissing", "reading the kubeconfig: %w", err)
	}
	if len(secret.Data[ref.Key]) == 0 {
		return access.Credential{}, problem.New("KubeconfigMissing", "Secret %s has no key %q", ref.Name, ref.Key)
	}
	credential, err := access.Parse(secret.Data[ref.Key])
	if err != nil {
		err = problem.New("KubeconfigRefused", "can't use the kubeconfig in Secret %s: %w", ref.Name, err)
	}
	return credential, err
}
