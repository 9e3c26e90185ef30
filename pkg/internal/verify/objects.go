package verify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/server"
)

const (
	patience = 5 * time.Minute
	// pageSize keeps a page of the largest objects within about 100 MiB.
	pageSize = 64
)

var secrets = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}

// Count is what was read.
type Count struct{ Objects, Secrets int }

// reader asks only for metadata. To answer, the API server still decrypts and decodes each whole object.
type reader struct {
	objects    metadata.Interface
	extensions extensions.Interface
}

func readEverything(ctx context.Context, admin *rest.Config, ready <-chan struct{}) (count Count, err error) {
	admin.QPS, admin.Timeout = -1, time.Minute
	var r reader
	var errs [2]error
	r.objects, errs[0] = metadata.NewForConfig(admin)
	r.extensions, errs[1] = extensions.NewForConfig(admin)
	if err := errors.Join(errs[:]...); err != nil {
		return count, err
	}
	// These go first: with one that it can't decrypt, the API server never gets ready.
	if count.Secrets, err = r.read(ctx, secrets); err != nil {
		return count, err
	}
	select {
	case <-ready:
	case <-ctx.Done():
		return count, ctx.Err()
	case <-time.After(patience):
		return count, fmt.Errorf("the API server doesn't get ready on this backup within %s\nRun this again with --verbosity 1 for its log", patience)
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

func (r reader) read(ctx context.Context, resource schema.GroupVersionResource) (count int, err error) {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		var page *metav1.PartialObjectMetadataList
		err := patiently(ctx, func() (err error) {
			page, err = r.objects.Resource(resource).List(ctx, options)
			return err
		})
		if err != nil {
			return 0, fmt.Errorf("can't read the backup's %s: %.300s\nUse another backup", resource.GroupResource(), strings.ReplaceAll(err.Error(), "\n", " "))
		}
		if count += len(page.Items); page.Continue == "" {
			return count, nil
		}
		options.Continue = page.Continue
	}
}

// patiently repeats what fails only because the API server is starting, or hasn't taken up a changed definition yet.
func patiently(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := try()
		answer, answered := errors.AsType[*apierrors.StatusError](err)
		badData := answered && answer.Status().Code == http.StatusInternalServerError && !strings.Contains(err.Error(), server.ErrDialsNothing.Error())
		if err == nil || badData || time.Now().After(deadline) || !lifecycle.Sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}

// builtInResources leaves out aggregated APIs, whose objects aren't in a backup.
func (r reader) builtInResources() (resources []schema.GroupVersionResource, err error) {
	// The first isn't stored, and is answered by dialling. The second is another view of the core group's events.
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
		if !scheme.Scheme.IsVersionRegistered(version) && version.Group != extensionsv1.GroupName && version.Group != "apiregistration.k8s.io" {
			continue
		}
		for _, described := range list.APIResources {
			if resource := version.WithResource(described.Name); slices.Contains(described.Verbs, "list") && !slices.Contains(skipped, resource.GroupResource().String()) {
				resources = append(resources, resource)
			}
		}
	}
	return resources, nil
}

// customResources changes the copy's definitions, so that each object can be read as it is stored, with no webhook.
func (r reader) customResources(ctx context.Context) (resources []schema.GroupVersionResource, err error) {
	definitions := r.extensions.ApiextensionsV1().CustomResourceDefinitions()
	all, err := definitions.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("can't read the backup's custom resource definitions: %w", err)
	}
	for _, definition := range all.Items {
		stored := slices.IndexFunc(definition.Spec.Versions, func(version extensionsv1.CustomResourceDefinitionVersion) bool { return version.Storage })
		if stored < 0 || !apihelpers.IsCRDConditionTrue(&definition, extensionsv1.Established) { // it never had objects
			continue
		}
		patch := fmt.Sprintf(`[{"op":"add","path":"/spec/conversion","value":{"strategy":"None"}},{"op":"add","path":"/spec/versions/%d/served","value":true}]`, stored)
		if _, err := definitions.Patch(ctx, definition.Name, types.JSONPatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
			return nil, fmt.Errorf("preparing to read %s: %w", definition.Name, err)
		}
		resources = append(resources, schema.GroupVersionResource{Group: definition.Spec.Group, Version: definition.Spec.Versions[stored].Name, Resource: definition.Spec.Names.Plural})
	}
	return resources, nil
}
