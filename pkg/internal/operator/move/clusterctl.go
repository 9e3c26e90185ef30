package move

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	clusterctl "sigs.k8s.io/cluster-api/cmd/clusterctl/client/cluster"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// clusterctl's Move pauses, copies, deletes and unpauses in one go, and can't resume. So it gets clients that let it
// find the objects and copy them, and that only take note of the rest, which the phases then do one by one.

// proxy hands clusterctl a client. Of its other methods, moving and installing call none.
type proxy struct {
	clusterctl.Proxy
	client client.Client
}

func (p proxy) NewClient(context.Context) (client.Client, error) { return p.client, nil }

// ValidateKubernetesVersion leaves that to the operator's CRDs, which need a newer one than clusterctl does.
func (proxy) ValidateKubernetesVersion() error { return nil }

// runClusterctl returns the objects that move, owners first. With a nil target it copies nothing.
func (p *pass) runClusterctl(ctx context.Context, planes []api.NacelleControlPlane, target client.Client, mutate clusterctl.ResourceMutatorFunc) ([]api.MovedObject, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	from := &sourceView{Client: p.Source, namespace: p.move.Namespace, secrets: secretsOf(planes), listing: target == nil, abort: abort}
	to := &targetView{Client: target, isOwn: p.mayReplace, abort: abort}
	wrap := func(cluster client.Client) clusterctl.Client {
		return clusterctl.New(clusterctl.Kubeconfig{}, nil, clusterctl.InjectProxy(proxy{client: cluster}))
	}
	mutator := func(object *unstructured.Unstructured) (err error) {
		if mutate != nil {
			err = mutate(object)
		}
		if err != nil {
			abort(err)
		}
		return err
	}
	if err := wrap(from).ObjectMover().Move(ctx, p.move.Namespace, wrap(to), false, mutator); err != nil {
		if cause := context.Cause(ctx); cause != nil {
			return nil, cause
		}
		return nil, err
	}
	for i, object := range to.created {
		to.created[i].Stays = !slices.Contains(from.deleted, object)
	}
	return to.created, nil
}

func nameOf(object client.Object) api.MovedObject {
	apiVersion, kind := object.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return api.MovedObject{APIVersion: apiVersion, Kind: kind, Name: object.GetName()}
}

// sourceView shows one namespace, as if nothing in it were paused. It changes nothing.
type sourceView struct {
	client.Client
	namespace string
	// secrets move though no Cluster owns them.
	secrets []string
	// listing means that nothing is paused yet, so no provider has had cause to lift its block.
	listing bool
	abort   context.CancelCauseFunc
	deleted []api.MovedObject
}

func (v *sourceView) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if key.Namespace != v.namespace {
		return fmt.Errorf("%s is outside the namespace that moves", key)
	}
	err := v.Client.Get(ctx, key, object, options...)
	if err != nil {
		v.abort(err)
	}
	switch object := object.(type) { // it copies only what it reads as unstructured
	case *clusterv1.Cluster:
		object.Spec.Paused = nil
		delete(object.Annotations, clusterv1.PausedAnnotation)
	case *clusterv1.ClusterClass:
		delete(object.Annotations, clusterv1.PausedAnnotation)
	}
	return err
}

func (v *sourceView) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if _, ok := list.(*clusterctlv1.ProviderList); ok { // or it would take the providers' own Secrets too
		return nil
	}
	err := v.Client.List(ctx, list, options...)
	switch list := list.(type) {
	case *apiextensionsv1.CustomResourceDefinitionList:
		list.Items = slices.DeleteFunc(list.Items, func(crd apiextensionsv1.CustomResourceDefinition) bool {
			return crd.Spec.Scope == apiextensionsv1.ClusterScoped || crd.Spec.Group == clusterctlv1.GroupVersion.Group ||
				crd.Labels[clusterctlv1.ClusterctlCoreLabel] != "" // cert-manager's
		})
	case *clusterv1.ClusterList:
		if meta.IsNoMatchError(err) { // control planes move also without Cluster API
			return nil
		}
	case *unstructured.UnstructuredList:
		for i := range list.Items {
			v.mark(&list.Items[i])
		}
	}
	return err
}

func (v *sourceView) mark(object *unstructured.Unstructured) {
	isPlane := object.GroupVersionKind().GroupKind() == planeKind
	if isPlane || v.listing {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", clusterctlv1.BlockMoveAnnotation)
	}
	if isPlane || object.GetKind() == "Secret" && slices.Contains(v.secrets, object.GetName()) {
		_ = unstructured.SetNestedField(object.Object, "", "metadata", "labels", clusterctlv1.ClusterctlMoveHierarchyLabel) // labels are a map
	}
}

func (*sourceView) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	return nil
}

func (v *sourceView) Delete(_ context.Context, object client.Object, _ ...client.DeleteOption) error {
	v.deleted = append(v.deleted, nameOf(object))
	return nil
}

// targetView takes copies, and leaves them paused. Without a Client it only takes note of them.
type targetView struct {
	client.Client
	isOwn func(existing, incoming metav1.Object) bool
	// abort ends clusterctl, which would try each object for minutes.
	abort   context.CancelCauseFunc
	created []api.MovedObject
}

func (v *targetView) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if v.Client == nil {
		return nil
	}
	err := v.Client.Get(ctx, key, object, options...)
	if err != nil {
		v.abort(fmt.Errorf("reading from the target: %w", err))
	}
	return err
}

// List is only for the providers, which have been compared before.
func (*targetView) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func (v *targetView) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	if name := nameOf(object); object.GetNamespace() != "" && !slices.Contains(v.created, name) {
		v.created = append(v.created, name)
	}
	if v.Client == nil {
		return nil
	}
	return v.check(object, v.Client.Create(ctx, object, options...))
}

func (v *targetView) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	existing := objectNamed(object.GetNamespace(), nameOf(object))
	err := v.Client.Get(ctx, client.ObjectKeyFromObject(object), existing)
	if err == nil && !v.isOwn(existing, object) {
		err = hopeless{errors.New("the target has another of that name")}
	} else if err == nil {
		err = v.Client.Update(ctx, object, options...)
	}
	return v.check(object, err)
}

// Patch passes on the one that restores the fields' managers. The others unpause.
func (v *targetView) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if data, err := patch.Data(object); v.Client == nil || err != nil || !bytes.Contains(data, []byte(`"managedFields"`)) {
		return err
	}
	return v.check(object, v.Client.Patch(ctx, object, patch, options...))
}

func (v *targetView) check(object client.Object, err error) error {
	if err == nil || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return err
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		err = hopeless{err}
	}
	v.abort(fmt.Errorf("copying %s: %w", describe(nameOf(object)), err))
	return err
}
