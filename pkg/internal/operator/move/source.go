package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

// hostingRole, from the operator's chart, is enough for a tenant's objects.
const hostingRole = "nacelle-hosting"

// sourceCredential is the way to the source from outside, without a user.
func (p *pass) sourceCredential(ctx context.Context) (access.Credential, error) {
	endpoint, err := cluster.ParseEndpoint(p.move.Spec.SourceEndpoint)
	if p.move.Spec.SourceEndpoint == "" {
		endpoint, err = p.OwnEndpoint(ctx)
	}
	if err != nil {
		return access.Credential{}, fmt.Errorf("the target needs this cluster's address, for the pods that stay; set spec.sourceEndpoint: %w", err)
	}
	var root corev1.ConfigMap
	err = p.Source.Get(ctx, p.key(access.RootCAName), &root)
	return access.Credential{Server: endpoint.URL(), CA: root.Data["ca.crt"]}, err
}

// checkSourceEndpoint takes any answer, as there is no token yet.
func (p *pass) checkSourceEndpoint(ctx context.Context) error {
	credential, err := p.sourceCredential(ctx)
	if err != nil {
		return err
	}
	anonymous, err := credential.Connect()
	if err != nil {
		return err
	}
	defer anonymous.Close()
	if _, err := anonymous.Probe(ctx); err != nil && !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("the target would reach this cluster at %s; set spec.sourceEndpoint if that is wrong: %w", credential.Server, err)
	}
	return nil
}

// account is the target operator's in the source. Nothing owns it, since it must outlast the NacelleMove.
func (p *pass) account() (*corev1.Secret, []client.Object) {
	named := metav1.ObjectMeta{Namespace: p.move.Namespace, Name: p.ownName("target-operator")}
	token := &corev1.Secret{ObjectMeta: named, Type: corev1.SecretTypeServiceAccountToken}
	token.Annotations = map[string]string{corev1.ServiceAccountNameKey: named.Name}
	return token, []client.Object{
		&corev1.ServiceAccount{ObjectMeta: named, AutomountServiceAccountToken: new(false)},
		&rbacv1.RoleBinding{
			ObjectMeta: named, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: hostingRole},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: named.Namespace, Name: named.Name}},
		},
		token,
	}
}

// admitTarget gives the target a kubeconfig for this namespace. Its token doesn't expire, as no operator may be left here to renew it.
func (p *pass) admitTarget(ctx context.Context, secretName string) error {
	credential, err := p.sourceCredential(ctx)
	if err != nil {
		return err
	}
	token, objects := p.account()
	for _, object := range objects {
		if err := p.Source.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, access.Timeout, true, func(ctx context.Context) (bool, error) {
		err := p.Source.Get(ctx, client.ObjectKeyFromObject(token), token)
		return len(token.Data[corev1.ServiceAccountTokenKey]) > 0, err
	}); err != nil {
		return fmt.Errorf("waiting for a token in Secret %s: %w", token.Name, err)
	}
	credential.Token = string(token.Data[corev1.ServiceAccountTokenKey])
	way, err := p.connect(credential)
	if err != nil {
		return err
	}
	defer way.connection.Close()
	if err := way.Get(ctx, p.key(access.RootCAName), &corev1.ConfigMap{}); err != nil {
		return fmt.Errorf("trying the target's kubeconfig for this cluster; see spec.sourceEndpoint: %w", err)
	}
	kubeconfig, err := credential.Kubeconfig("source")
	if err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(p.target.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.move.Namespace, Name: secretName}, Data: map[string][]byte{valueKey: kubeconfig},
	}))
}

func (p *pass) dismissTarget(ctx context.Context) (err error) {
	_, objects := p.account()
	for _, object := range objects {
		err = errors.Join(err, client.IgnoreNotFound(p.Source.Delete(ctx, object)))
	}
	return err
}

// describeSource says whether it is still needed. It names nothing of another namespace.
func (p *pass) describeSource(ctx context.Context) error {
	var tenants metav1.PartialObjectMetadataList
	tenants.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("StatefulSetList"))
	clusters, clustersErr := listKind(ctx, p.Source, clusterKind, client.Limit(1))
	planes, planesErr := listKind(ctx, p.Source, planeKind, client.Limit(1))
	if err := errors.Join(clustersErr, planesErr, p.Source.List(ctx, &tenants, client.MatchingLabels{"app.kubernetes.io/name": "nacelle"})); err != nil {
		return err
	}
	status := &p.move.Status
	status.StillHosted = nil
	for _, tenant := range tenants.Items {
		if owner := access.OwnerOf(&tenant); owner.Namespace == p.move.Namespace {
			status.StillHosted = append(status.StillHosted, owner.Name)
		}
	}
	slices.Sort(status.StillHosted)
	switch status.SourceCanBeDeleted = new(len(tenants.Items)+len(clusters)+len(planes) == 0); {
	case len(status.StillHosted) > 0:
		status.Message = fmt.Sprintf("this cluster still hosts the pods of %.800s, and must be kept", strings.Join(status.StillHosted, ", "))
	case !*status.SourceCanBeDeleted:
		status.Message = "this cluster hosts or manages other control planes, and must be kept"
	default:
		status.Message = "this cluster hosts and manages no control plane, and can be deleted"
	}
	return nil
}
