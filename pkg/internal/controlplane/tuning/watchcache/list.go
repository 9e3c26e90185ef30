package watchcache

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver/memorylimit"
)

// Get implements storage.Interface. A get that names a resourceVersion doesn't need etcd's quorum.
func (c *Cache) Get(ctx context.Context, key string, opts storage.GetOptions, into runtime.Object) error {
	if opts.ResourceVersion == "" || c.feed.checkConnected() != nil {
		return c.Interface.Get(ctx, key, opts, into)
	}
	s, err := c.scopeOf(key, false)
	if err != nil {
		return err
	}
	target, err := conversion.EnforcePtr(into)
	if err != nil {
		return err
	}
	if err := c.awaitResourceVersion(ctx, opts.ResourceVersion); err != nil {
		return err
	}
	found, revision, err := c.snapshot(ctx, s, 0)
	switch {
	case err != nil:
		return err
	case len(found) == 0 && opts.IgnoreNotFound:
		return runtime.SetZeroValue(into)
	case len(found) == 0:
		return storage.NewKeyNotFoundError(key, revision)
	}
	loaded, err := c.load(ctx, found[0])
	if err != nil { // upstream's storage reads a newer version, or fails with the error that clients know
		return c.Interface.Get(ctx, key, opts, into)
	}
	c.feed.recent.keep(loaded, time.Now())
	target.Set(reflect.ValueOf(loaded.object).Elem())
	return nil
}

// awaitResourceVersion waits until this replica's data is at least as new as a request asks for.
// An empty resourceVersion asks for everything that the cluster has committed.
func (c *Cache) awaitResourceVersion(ctx context.Context, resourceVersion string) error {
	if resourceVersion == "" {
		_, err := c.GetCurrentResourceVersion(ctx) // a linearizable read, which returns once this member has caught up
		return err
	}
	revision, err := c.Versioner().ParseResourceVersion(resourceVersion)
	if err != nil {
		return err
	}
	if err := c.feed.checkConnected(); err != nil {
		return err
	}
	return c.feed.await(ctx, int64(revision))
}

// GetList implements storage.Interface. Under a memory limit, a page may end before its limit, as the API allows.
func (c *Cache) GetList(ctx context.Context, key string, opts storage.ListOptions, list runtime.Object) error {
	whole, err := c.scopeOf(key, opts.Recursive)
	if err != nil {
		return err
	}
	revision, continueKey, err := storage.ValidateListOptions(whole.from, c.Versioner(), opts)
	if err != nil {
		return err
	}
	rest := scope{max(whole.from, continueKey), whole.to}
	switch {
	case revision > 0:
		err = c.feed.await(ctx, revision)
	case continueKey != "":
		err = c.awaitResourceVersion(ctx, "")
	default:
		err = c.awaitResourceVersion(ctx, opts.ResourceVersion)
	}
	if err != nil {
		return err
	}

	err = c.listAt(ctx, whole, rest, revision, opts, list)
	for revision == 0 && errors.Is(err, rpctypes.ErrCompacted) && ctx.Err() == nil { // a compaction overtook the list
		err = c.listAt(ctx, whole, rest, 0, opts, list)
	}
	if errors.Is(err, rpctypes.ErrCompacted) {
		// Upstream's storage fails too, with the message and the continue token that clients expect.
		return c.Interface.GetList(ctx, key, opts, list)
	}
	return err
}

// listAt fills list with the first page of the objects in rest, which is the part of whole that the client doesn't have yet.
func (c *Cache) listAt(ctx context.Context, whole, rest scope, revision int64, opts storage.ListOptions, list runtime.Object) error {
	versions, revision, err := c.snapshot(ctx, rest, revision)
	if err != nil {
		return err
	}
	// Upstream deletes a collection by listing it, and keeps all pages for its response. It needs only the objects' names.
	memory := memorylimit.ListMemoryFrom(ctx)
	namesOnly := memory.HasReadFullPage() || c.isCustom && isFromCRDFinalizer(ctx)
	selected, err := c.selectPage(ctx, versions, opts, namesOnly)
	if err != nil {
		return err
	}
	if opts.Predicate.Limit == 0 && memory.FillsPage(selected.bytes) {
		c.feed.recent.clear() // a list this large may need all the memory that there is
	}
	if !namesOnly {
		if err := memory.Reserve(ctx, selected.bytes); err != nil {
			return err
		}
	}
	if err := c.setItems(ctx, list, selected.versions, namesOnly); err != nil {
		return err
	}
	var token string
	var remaining *int64
	if selected.examined < len(versions) {
		opts.Predicate.Limit = int64(len(selected.versions)) // from which the number of remaining objects is computed
		last := versions[selected.examined-1].key
		if token, remaining, err = storage.PrepareContinueToken(last, whole.from, revision, int64(len(versions)), true, opts); err != nil {
			return err
		}
	}
	opts.Predicate.SetShardInfoOnList(list)
	return c.Versioner().UpdateList(list, uint64(revision), token, remaining)
}

// page is the result of a list, before its objects are loaded.
type page struct {
	versions []*version
	// examined is how many objects were looked at, and bytes is the memory that the response needs.
	examined int
	bytes    int64
}

// selectPage picks the first page of the versions that match. It holds no objects, so it needs little memory.
func (c *Cache) selectPage(ctx context.Context, versions []*version, opts storage.ListOptions, namesOnly bool) (page, error) {
	memory := memorylimit.ListMemoryFrom(ctx)
	paged, limit := opts.Predicate.Limit > 0, opts.Predicate.Limit
	if opts.ResourceVersion == "0" && opts.Predicate.Continue == "" { // upstream's watch cache ignores the limit then
		limit = 0
	}
	var result page
	now := time.Now()
	for _, v := range versions {
		if limit > 0 && int64(len(result.versions)) == limit || paged && memory.FillsPage(result.bytes) {
			break
		}
		result.examined++
		matches, err := c.matches(ctx, v, &opts.Predicate)
		if matches && !namesOnly && v.decodedBytes.Load() == 0 { // the size is known only once the object has been decoded
			var loaded *decoded
			if loaded, err = c.load(ctx, v); err == nil {
				c.feed.recent.keep(loaded, now)
			}
		}
		if err != nil {
			return page{}, c.listError(ctx, v, err)
		}
		if matches {
			result.versions = append(result.versions, v)
		}
		if matches && !namesOnly {
			result.bytes += memory.Cost(int64(v.storedBytes.Load()), int64(v.decodedBytes.Load()))
		}
	}
	// Upstream's watch cache has an index for some selectors, such as the node of a pod. It then sends no empty last page.
	if len(opts.Predicate.MatcherIndex(ctx)) > 0 && !c.anyMatches(ctx, versions[result.examined:], &opts.Predicate) {
		result.examined = len(versions)
	}
	return result, nil
}

// anyMatches reports whether one of the versions matches. One that can't be read counts, so that the next page reports the error.
func (c *Cache) anyMatches(ctx context.Context, versions []*version, predicate *storage.SelectionPredicate) bool {
	return slices.ContainsFunc(versions, func(v *version) bool {
		matches, err := c.matches(ctx, v, predicate)
		return matches || err != nil
	})
}

// setItems loads objects into a list. As with upstream's watch cache, the items share their contents with other requests.
func (c *Cache) setItems(ctx context.Context, list runtime.Object, versions []*version, namesOnly bool) error {
	pointer, err := meta.GetItemsPtr(list)
	if err != nil {
		return err
	}
	items, err := conversion.EnforcePtr(pointer)
	if err != nil {
		return err
	}
	items.Set(reflect.MakeSlice(items.Type(), len(versions), len(versions)))
	now := time.Now()
	for i, v := range versions {
		object, err := c.item(ctx, v, namesOnly, now)
		if err != nil {
			return c.listError(ctx, v, err)
		}
		items.Index(i).Set(reflect.ValueOf(object).Elem())
	}
	return nil
}

func (c *Cache) item(ctx context.Context, v *version, nameOnly bool, now time.Time) (runtime.Object, error) {
	if nameOnly {
		return c.nameOnly(v)
	}
	loaded, err := c.load(ctx, v)
	if err != nil {
		return nil, err
	}
	c.feed.recent.keep(loaded, now)
	return loaded.object, nil
}

// listError returns the error for a list that couldn't load a version. For a damaged object, that is the error of
// upstream's storage, which tells the client how to delete it.
func (c *Cache) listError(ctx context.Context, v *version, cause error) error {
	switch {
	case errors.Is(cause, rpctypes.ErrCompacted):
		return cause
	case ctx.Err() != nil:
		return storage.NewTimeoutError(v.key, "request did not complete within requested timeout")
	}
	key, opts := strings.TrimPrefix(v.key, c.root), storage.ListOptions{Predicate: storage.Everything}
	if err := c.Interface.GetList(ctx, key, opts, c.config.NewList()); err != nil {
		return err
	}
	// The latest version can be read, so the client should list again. This happens when an encryption key is retired.
	return apierrors.NewResourceExpired(cause.Error())
}

// isFromCRDFinalizer reports whether a list of custom resources comes from upstream's CRD finalizer, which is the only
// caller that doesn't go through the API. It lists all objects of a kind at once, and uses only their names.
func isFromCRDFinalizer(ctx context.Context) bool {
	_, isRequest := request.RequestInfoFrom(ctx)
	return !isRequest
}

// nameOnly returns an object that has only a name and a namespace, which it takes from the version's key.
func (c *Cache) nameOnly(v *version) (runtime.Object, error) {
	object := c.config.New()
	metadata, err := meta.Accessor(object)
	if err != nil {
		return nil, err
	}
	name := strings.TrimPrefix(v.key, c.prefix)
	if namespace, rest, isNamespaced := strings.Cut(name, "/"); isNamespaced {
		metadata.SetNamespace(namespace)
		name = rest
	}
	metadata.SetName(name)
	return object, nil
}
