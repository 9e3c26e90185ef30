package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/managed"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

var errEndpointUnknown = errors.New("the cluster doesn't say at which address workers reach it")

// host is the operator's own cluster. Whatever is done in it as the tenant is done with the granted role, not the operator's.
type host struct{ *pass }

func (h host) account() access.Account { return grantedAccount(h.owner) }

func (h host) allowed() bool {
	return slices.Contains(h.hostGrants, pair{h.plane.Namespace, h.plane.Spec.Host.ClusterRole})
}

func (h host) withdraw(ctx context.Context) error {
	return errors.Join(h.revoke(ctx), h.unpublish(ctx))
}

func (h host) configure(ctx context.Context) error {
	role := h.plane.Spec.Host.ClusterRole
	if !h.allowed() {
		return problem.New("NotAllowed", "the operator's installer hasn't allowed ClusterRole %s for namespace %s; see its value allowHost", role, h.plane.Namespace)
	}
	if err := h.grant(ctx, role); err != nil {
		return err
	}
	h.plane.Status.ControllerNamespace = h.account().Namespace
	if err := h.connect(ctx); err != nil {
		return err
	}
	endpoint, err := h.givenEndpoint(ctx)
	if err == nil && endpoint.IsZero() {
		endpoint, err = h.ownEndpoint(ctx, h.cluster != nil || h.plane.Spec.AddJoinObjects)
	}
	if errors.Is(err, errEndpointUnknown) {
		return problem.New("EndpointUnknown", "%w; set spec.controlPlaneEndpoint", err)
	} else if err != nil {
		return err
	}
	h.endpoint = endpoint
	h.outside, h.inCluster = h.served.Credential.At(endpoint.URL()), h.served.Credential.At("https://kubernetes.default.svc")
	return nil
}

// grant gives the controllers' namespace the Pod Security level of the control plane's.
func (h host) grant(ctx context.Context, role string) error {
	var own corev1.Namespace
	if err := h.live.Get(ctx, client.ObjectKey{Name: h.plane.Namespace}, &own); err != nil {
		return err
	}
	account := h.account()
	for _, object := range []runtime.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: account.Namespace, Labels: access.PodSecurityLabels(&own)}},
		&corev1.ServiceAccount{ObjectMeta: managed.Meta(account.Namespace, account.Name), AutomountServiceAccountToken: new(false)},
		account.Binding(account.Namespace, role),
	} {
		if _, err := h.local.EnsureBuiltIn(ctx, grantPart, object); err != nil {
			return err
		}
	}
	return nil
}

func (h host) connect(ctx context.Context) error {
	last, recallErr := h.recall(ctx)
	ca, caErr := rootCA(ctx, h.typed, h.plane.Namespace)
	if err := errors.Join(recallErr, caErr); err != nil {
		return err
	}
	credential := access.Credential{Server: h.server, CA: ca, Token: last.Token}
	if h.rejected() || access.Due(last.Token, h.tokenRenewal, time.Now()) {
		var err error
		if credential.Token, err = h.account().Token(ctx, h.typed, h.tokenRenewal); err != nil {
			return fmt.Errorf("getting a token: %w", err)
		}
	}
	return h.served.use(credential, h.owner)
}

// rejected reports whether the last probe found the credential revoked.
func (p *pass) rejected() bool {
	condition := meta.FindStatusCondition(p.plane.Status.Conditions, api.APIReady)
	return condition != nil && condition.Reason == "CredentialRejected"
}

func rootCA(ctx context.Context, cluster kubernetes.Interface, namespace string) (string, error) {
	root, err := cluster.CoreV1().ConfigMaps(namespace).Get(ctx, access.RootCAName, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the cluster's CA: %w", err)
	}
	return root.Data["ca.crt"], nil
}

// ownEndpoint prefers what the cluster tells joining nodes, since a pod knows only the address of a Service.
func (o *operator) ownEndpoint(ctx context.Context, forOutside bool) (cluster.Endpoint, error) {
	var info corev1.ConfigMap
	err := o.live.Get(ctx, client.ObjectKey{Namespace: metav1.NamespacePublic, Name: bootstrapapi.ConfigMapClusterInfo}, &info)
	if client.IgnoreNotFound(err) != nil {
		return cluster.Endpoint{}, err
	}
	var announced string
	if config, err := clientcmd.Load([]byte(info.Data[bootstrapapi.KubeConfigKey])); err == nil {
		for _, cluster := range config.Clusters {
			announced = cluster.Server
		}
	}
	if announced == "" && o.inPod() && forOutside {
		return cluster.Endpoint{}, errEndpointUnknown
	}
	return endpointOf(cmp.Or(announced, o.server))
}

func (h host) revoke(ctx context.Context) error {
	h.served.close()
	h.served = remote{}
	return revokeGrant(ctx, h.local, h.owner)
}

func (h host) remove(ctx context.Context) error {
	// What was made with the granted role is removed with it, or stays.
	if h.allowed() && h.connect(ctx) == nil {
		if err := h.leaveServed(ctx); err != nil && !apierrors.IsUnauthorized(err) && !h.outOfPatience() {
			return err
		}
	}
	if err := errors.Join(h.removeHooks(ctx, api.TargetHosting), h.revoke(ctx)); err != nil {
		return err
	}
	return h.local.Remove(ctx, grantPart, owned.Ref{GroupKind: schema.GroupKind{Kind: "Namespace"}, Name: h.account().Namespace})
}
