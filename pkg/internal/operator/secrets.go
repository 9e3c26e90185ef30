package operator

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

const (
	secretsPart owned.Part = "published"

	valueKey, inClusterKey = "value", "in-cluster"
	issuedFromAnnotation   = "nacelle.io/issued-from"
)

var secretKind = schema.GroupKind{Kind: "Secret"}

// clusterName is what Cluster API looks for Secrets by.
func (p *pass) clusterName() string {
	if p.cluster != nil {
		return p.cluster.Name
	}
	return p.plane.Name
}

func (p *pass) kubeconfigSecret() string { return p.clusterName() + "-kubeconfig" }

// publish keeps the kubeconfig beside the object and beside its controllers, and the CA for Cluster API.
func (p *pass) publish(ctx context.Context) error {
	if p.outside.Server == "" {
		return nil
	}
	value, valueErr := p.outside.Kubeconfig(p.clusterName())
	inCluster, inClusterErr := p.inCluster.Kubeconfig(p.clusterName())
	if err := errors.Join(valueErr, inClusterErr); err != nil {
		return err
	}
	status := &p.plane.Status
	kubeconfig := p.secret(p.kubeconfigSecret(), map[string][]byte{valueKey: value, inClusterKey: inCluster})
	if p.issuedFrom != "" {
		kubeconfig.Annotations = map[string]string{issuedFromAnnotation: p.issuedFrom}
	}
	_, err := p.local.EnsureBuiltIn(ctx, secretsPart, kubeconfig)
	if err == nil && p.cluster != nil {
		err = p.publishCA(ctx)
	}
	if err == nil && (p.hosting != p.local || status.ControllerNamespace != p.plane.Namespace) {
		kubeconfig.Namespace, kubeconfig.OwnerReferences, kubeconfig.Labels = status.ControllerNamespace, nil, nil
		_, err = p.hosting.EnsureBuiltIn(ctx, secretsPart, kubeconfig)
	}
	if err == nil && status.KubeconfigSecret != kubeconfig.Name { // a Cluster of another name may have come
		err = p.unpublish(ctx)
	}
	if err != nil {
		return problem.New("NotPublished", "%w", err)
	}
	status.KubeconfigSecret = kubeconfig.Name
	return nil
}

func (p *pass) publishCA(ctx context.Context) error {
	ca, err := p.workersCA(ctx)
	if err == nil {
		// The kubeadm bootstrap provider refuses an empty key, and never uses it for a worker.
		_, err = p.local.EnsureBuiltIn(ctx, secretsPart, p.secret(p.cluster.Name+"-ca", map[string][]byte{
			corev1.TLSCertKey: []byte(ca), corev1.TLSPrivateKeyKey: []byte("The key stays with the control plane."),
		}))
	}
	return err
}

// secret is owned, so that it moves and goes with the control plane.
func (p *pass) secret(name string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.plane.Namespace, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: p.clusterName()},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: api.GroupVersion.String(), Kind: api.ControlPlaneKind, Name: p.plane.Name, UID: p.plane.UID, Controller: new(true),
			}},
		},
		Type: clusterv1.ClusterSecretType, Data: data,
	}
}

// unpublish removes the kubeconfig that the status names.
func (p *pass) unpublish(ctx context.Context) error {
	status := &p.plane.Status
	if status.KubeconfigSecret == "" {
		return nil
	}
	err := errors.Join(
		p.local.Remove(ctx, secretsPart, owned.Ref{GroupKind: secretKind, Namespace: p.plane.Namespace, Name: status.KubeconfigSecret}),
		p.hosting.Remove(ctx, secretsPart, owned.Ref{GroupKind: secretKind, Namespace: status.ControllerNamespace, Name: status.KubeconfigSecret}),
	)
	if err == nil {
		status.KubeconfigSecret = ""
	}
	return err
}

// recall returns the credential that was last issued, or none. After a restart or a move, the published Secret has it.
func (p *pass) recall(ctx context.Context) (access.Credential, error) {
	if p.served.Connection != nil {
		return p.served.Credential, nil
	}
	for _, name := range []string{p.kubeconfigSecret(), p.plane.Status.KubeconfigSecret} {
		var secret corev1.Secret
		if name == "" {
			continue
		}
		if err := p.live.Get(ctx, client.ObjectKey{Namespace: p.plane.Namespace, Name: name}, &secret); client.IgnoreNotFound(err) != nil {
			return access.Credential{}, err
		}
		if credential, err := access.Parse(secret.Data[inClusterKey]); err == nil && p.local.Owns(secretsPart, &secret) {
			p.issuedFrom = secret.Annotations[issuedFromAnnotation]
			return credential, nil
		}
	}
	return access.Credential{}, nil
}
