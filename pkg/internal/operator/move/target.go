package move

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
)

const valueKey = "value"

// target is a connection to another cluster.
type target struct {
	client.Client
	connection *access.Connection
}

func (p *pass) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.move.Namespace, Name: name}
}

// ownName is for what only this move makes. A later move of the same name has another.
func (p *pass) ownName(purpose string) string {
	return fmt.Sprintf("nacelle-%s-%.8s", purpose, p.move.UID)
}

func (p *pass) kubeconfigIn(ctx context.Context, ref api.SecretKey) (access.Credential, error) {
	var secret corev1.Secret
	if err := p.Source.Get(ctx, p.key(ref.Name), &secret); err != nil {
		return access.Credential{}, err
	}
	credential, err := access.Parse(secret.Data[ref.Key])
	if err != nil {
		return credential, fmt.Errorf("can't use key %q of Secret %s: %w", ref.Key, ref.Name, err)
	}
	return credential, nil
}

func (p *pass) connect(credential access.Credential) (*target, error) {
	connection, err := credential.Connect()
	if err != nil {
		return nil, err
	}
	cluster, err := client.New(connection.Config, client.Options{HTTPClient: connection.HTTP, Scheme: p.Source.Scheme()})
	return &target{cluster, connection}, err
}

// reach connects to the target. Once the kubeconfig has itself moved, it takes the move's own copy.
func (p *pass) reach(ctx context.Context) error {
	target := p.move.Spec.Target
	credential, err := p.kubeconfigIn(ctx, *cmp.Or(target.KubeconfigSecret, &api.SecretKey{Name: target.Cluster + "-kubeconfig", Key: valueKey}))
	if apierrors.IsNotFound(err) && mustEnd(p.move.Status.Phase) {
		credential, err = p.kubeconfigIn(ctx, api.SecretKey{Name: p.keptKubeconfig().Name, Key: valueKey})
	}
	if err != nil {
		return fmt.Errorf("waiting for the target's kubeconfig: %w", err)
	}
	if p.target, err = p.connect(credential); err != nil {
		return err
	}
	if _, err := p.target.connection.Probe(ctx); err != nil {
		return fmt.Errorf("waiting for the target's API: %w", err)
	}
	return nil
}

// keptKubeconfig goes with the finalizer. With an owner, a deletion in the foreground would take it too soon.
func (p *pass) keptKubeconfig() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.move.Namespace, Name: p.ownName("target")}}
}

func (p *pass) keepKubeconfig(ctx context.Context) error {
	secret := p.keptKubeconfig()
	kubeconfig, err := p.target.connection.Credential.Kubeconfig("target")
	if err != nil {
		return err
	}
	secret.Data = map[string][]byte{valueKey: kubeconfig}
	return client.IgnoreAlreadyExists(p.Source.Create(ctx, secret))
}
