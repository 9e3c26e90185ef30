package verify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
)

const (
	// startTimeout limits the wait for the API server to become ready, and the retries of each request.
	startTimeout = 5 * time.Minute
	// pageSize keeps a page of the largest objects within about 100 MiB.
	pageSize = 64

	adviceForUnreadable = "\nUse another backup"
)

var secrets = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}

// Count is the number of objects that were read, and how many of them are Secrets.
type Count struct{ Objects, Secrets int }

// objectReader lists objects. It asks only for their metadata, but the API server still has to decrypt and decode each
// object in full.
type objectReader struct {
	objects    metadata.Interface
	extensions extensions.Interface
	// dials counts the API server's attempts to open a connection, all of which are refused.
	dials *atomic.Int64
}

// readEverything lists all objects of every resource that is stored in the backup.
func readEverything(ctx context.Context, admin *rest.Config, ready <-chan struct{}, dials *atomic.Int64) (count Count, err error) {
	admin.QPS, admin.Timeout = -1, time.Minute
	r := objectReader{dials: dials}
	r.objects, err = metadata.NewForConfig(admin)
	if err != nil {
		return count, err
	}
	r.extensions, err = extensions.NewForConfig(admin)
	if err != nil {
		return count, err
	}
	// Read the Secrets before waiting, because the API server never becomes ready if it can't decrypt one of them.
	count.Secrets, err = r.read(ctx, secrets)
	if err != nil {
		return count, err
	}
	select {
	case <-ready:
	case <-ctx.Done():
		return count, ctx.Err()
	case <-time.After(startTimeout):
		return count, fmt.Errorf("the API server did not become ready on this backup within %s\n"+
			"Run this again with --verbosity 1 for its log", startTimeout)
	}
	builtIn, builtInErr := r.builtInResources()
	custom, customErr := r.customResources(ctx)
	if err := errors.Join(builtInErr, customErr); err != nil {
		return count, err
	}
	for _, resource := range slices.Concat(builtIn, custom) {
		read, err := r.read(ctx, resource)
		if err != nil {
			return count, err
		}
		count.Objects += read
	}
	return count, nil
}

// read lists all objects of a resource, one page at a time, and returns their number.
func (r objectReader) read(ctx context.Context, resource schema.GroupVersionResource) (count int, err error) {
	listPage := func(ctx context.Context, options metav1.ListOptions) (page runtime.Object, err error) {
		err = r.retry(ctx, func() (err error) {
			page, err = r.objects.Resource(resource).List(ctx, options)
			return err
		})
		return page, err
	}
	pages := pager.ListPager{PageSize: pageSize, PageFn: listPage} // unlike pager.New, this buffers no pages
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(runtime.Object) error {
		count++
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("can't read the backup's %s: %.300s"+adviceForUnreadable,
			resource.GroupResource(), strings.ReplaceAll(err.Error(), "\n", " "))
	}
	return count, nil
}

// retry repeats a request that may have failed only because the API server is still starting, or is still using a CRD
// as it was before customResources patched it.
//
// Status 500 means that an object can't be read, and isn't retried. But the API server also answers 500 when it fails
// to call the conversion webhook of an unpatched CRD. That case shows as an attempt to dial during the request.
func (r objectReader) retry(ctx context.Context, request func() error) error {
	deadline := time.Now().Add(startTimeout)
	for {
		dialsBefore := r.dials.Load()
		err := request()
		statusErr, isStatus := errors.AsType[*apierrors.StatusError](err)
		unreadable := isStatus && statusErr.Status().Code == http.StatusInternalServerError && r.dials.Load() == dialsBefore
		if err == nil || unreadable || time.Now().After(deadline) {
			return err
		}
		if !lifecycle.Sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}

// builtInResources returns the built-in resources that can be listed. It leaves out aggregated APIs, whose objects
// aren't in a backup.
func (r objectReader) builtInResources() (resources []schema.GroupVersionResource, err error) {
	// componentstatuses aren't stored; the API server connects to the components to list them. events.k8s.io is another
	// view of the core group's events.
	skipped := []string{"componentstatuses", "events.events.k8s.io"}
	lists, err := discovery.ServerPreferredResources(r.extensions.Discovery())
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return nil, err
		}
		isBuiltIn := scheme.Scheme.IsVersionRegistered(version) ||
			version.Group == extensionsv1.GroupName || version.Group == "apiregistration.k8s.io"
		if !isBuiltIn {
			continue
		}
		for _, described := range list.APIResources {
			resource := version.WithResource(described.Name)
			if slices.Contains(described.Verbs, "list") && !slices.Contains(skipped, resource.GroupResource().String()) {
				resources = append(resources, resource)
			}
		}
	}
	return resources, nil
}

// customResources returns the storage version of each custom resource. It patches the CRDs in the temporary copy, so
// that this version is served and no conversion webhook is called.
func (r objectReader) customResources(ctx context.Context) (resources []schema.GroupVersionResource, err error) {
	definitions := r.extensions.ApiextensionsV1().CustomResourceDefinitions()
	all, err := definitions.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("can't read the backup's custom resource definitions: %w", err)
	}
	for _, definition := range all.Items {
		stored := slices.IndexFunc(definition.Spec.Versions, func(version extensionsv1.CustomResourceDefinitionVersion) bool {
			return version.Storage
		})
		if stored < 0 || !apihelpers.IsCRDConditionTrue(&definition, extensionsv1.Established) { // it never had objects
			continue
		}
		patch := fmt.Sprintf(`[{"op":"add","path":"/spec/conversion","value":{"strategy":"None"}},`+
			`{"op":"add","path":"/spec/versions/%d/served","value":true}]`, stored)
		if _, err := definitions.Patch(ctx, definition.Name, types.JSONPatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
			return nil, fmt.Errorf("preparing to read %s: %w", definition.Name, err)
		}
		resources = append(resources, schema.GroupVersionResource{
			Group: definition.Spec.Group, Version: definition.Spec.Versions[stored].Name, Resource: definition.Spec.Names.Plural,
		})
	}
	return resources, nil
}
