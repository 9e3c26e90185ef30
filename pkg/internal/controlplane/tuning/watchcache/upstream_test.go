package watchcache

import (
	"context"
	"maps"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	suite "k8s.io/apiserver/pkg/storage/testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

type suiteTest func(context.Context, *testing.T, *fixture)

// plain adapts a test that needs nothing but the storage.
func plain(run func(context.Context, *testing.T, storage.Interface)) suiteTest {
	return func(ctx context.Context, t *testing.T, f *fixture) { run(ctx, t, f) }
}

// transforming adapts a test that replaces the storage's transformer.
func transforming(run func(context.Context, *testing.T, suite.InterfaceWithPrefixTransformer)) suiteTest {
	return func(ctx context.Context, t *testing.T, f *fixture) { run(ctx, t, f) }
}

// paging adapts a test that can also check how upstream's etcd storage pages its reads. The cache does no such reads.
func paging(run func(context.Context, *testing.T, storage.Interface, suite.CallsValidation)) suiteTest {
	return func(ctx context.Context, t *testing.T, f *fixture) { run(ctx, t, f, nil) }
}

// wantStored checks that an object has reached etcd.
func (f *fixture) wantStored(ctx context.Context, t *testing.T, key string) {
	response, err := f.client.KV.Get(ctx, "/registry"+key)
	want.NoError(t, err)
	want.Equal(t, len(response.Kvs), 1)
}

// longLeases keeps objects from expiring. RunTestGet gives its object one second to live, and then waits for other tests.
type longLeases struct{ clientv3.Lease }

func (l longLeases) Grant(ctx context.Context, _ int64) (*clientv3.LeaseGrantResponse, error) {
	return l.Lease.Grant(ctx, 3600)
}

// pagedAtAnyVersion is for a test that asks for pages with resourceVersion=0, for which a watch cache ignores the limit.
type pagedAtAnyVersion struct{ storage.Interface }

func (p pagedAtAnyVersion) GetList(ctx context.Context, key string, opts storage.ListOptions, list runtime.Object) error {
	if opts.ResourceVersion == "0" {
		opts.ResourceVersion = ""
	}
	return p.Interface.GetList(ctx, key, opts, list)
}

// TestUpstreamSuite runs the tests that upstream has for every storage.Interface.
func TestUpstreamSuite(t *testing.T) {
	tests := map[string]suiteTest{
		"CreateWithTTL":                              plain(suite.RunTestCreateWithTTL),
		"CreateWithKeyExist":                         plain(suite.RunTestCreateWithKeyExist),
		"UnconditionalDelete":                        plain(suite.RunTestUnconditionalDelete),
		"ConditionalDelete":                          plain(suite.RunTestConditionalDelete),
		"DeleteWithSuggestion":                       plain(suite.RunTestDeleteWithSuggestion),
		"DeleteWithSuggestionAndConflict":            plain(suite.RunTestDeleteWithSuggestionAndConflict),
		"DeleteWithConflict":                         plain(suite.RunTestDeleteWithConflict),
		"DeleteWithSuggestionOfDeletedObject":        plain(suite.RunTestDeleteWithSuggestionOfDeletedObject),
		"ValidateDeletionWithSuggestion":             plain(suite.RunTestValidateDeletionWithSuggestion),
		"ValidateDeletionWithOnlySuggestionValid":    plain(suite.RunTestValidateDeletionWithOnlySuggestionValid),
		"PreconditionalDeleteWithSuggestion":         plain(suite.RunTestPreconditionalDeleteWithSuggestion),
		"PreconditionalDeleteWithOnlySuggestionPass": plain(suite.RunTestPreconditionalDeleteWithOnlySuggestionPass),
		"GetListRecursivePrefix":                     plain(suite.RunTestGetListRecursivePrefix),
		"GuaranteedUpdateWithTTL":                    plain(suite.RunTestGuaranteedUpdateWithTTL),
		"GuaranteedUpdateWithConflict":               plain(suite.RunTestGuaranteedUpdateWithConflict),
		"GuaranteedUpdateWithSuggestionAndConflict":  plain(suite.RunTestGuaranteedUpdateWithSuggestionAndConflict),
		"ListPaging":                                 plain(suite.RunTestListPaging),
		"NamespaceScopedList":                        plain(suite.RunTestNamespaceScopedList),
		"KeySchema":                                  plain(suite.RunTestKeySchema),
		"Watch":                                      plain(suite.RunTestWatch),
		"DeleteTriggerWatch":                         plain(suite.RunTestDeleteTriggerWatch),
		"WatchFromNonZero":                           plain(suite.RunTestWatchFromNonZero),
		"DelayedWatchDelivery":                       plain(suite.RunTestDelayedWatchDelivery),
		"WatchContextCancel":                         plain(suite.RunTestWatchContextCancel),
		"WatcherTimeout":                             plain(suite.RunTestWatcherTimeout),
		"WatchInitializationSignal":                  plain(suite.RunTestWatchInitializationSignal),
		"ClusterScopedWatch":                         plain(suite.RunTestClusterScopedWatch),
		"NamespaceScopedWatch":                       plain(suite.RunTestNamespaceScopedWatch),
		"WatchBookmarksWithCorrectResourceVersion":   plain(suite.RunTestOptionalWatchBookmarksWithCorrectResourceVersion),
		"SendInitialEventsBackwardCompatibility":     plain(suite.RunSendInitialEventsBackwardCompatibility),
		"WatchSemantics":                             plain(suite.RunWatchSemantics),
		"WatchSemanticInitialEventsExtended":         plain(suite.RunWatchSemanticInitialEventsExtended),
		"WatchListMatchSingle":                       plain(suite.RunWatchListMatchSingle),

		"ListResourceVersionMatch":          transforming(suite.RunTestListResourceVersionMatch),
		"GuaranteedUpdateChecksStoredData":  transforming(suite.RunTestGuaranteedUpdateChecksStoredData),
		"TransformationFailure":             transforming(suite.RunTestTransformationFailure),
		"WatchError":                        transforming(suite.RunTestWatchError),
		"WatchErrorIsBlockingFurtherEvents": transforming(suite.RunWatchErrorIsBlockingFurtherEvents),

		"ListContinuation":           paging(suite.RunTestListContinuation),
		"ListPaginationRareObject":   paging(suite.RunTestListPaginationRareObject),
		"ListContinuationWithFilter": paging(suite.RunTestListContinuationWithFilter),
	}
	tests["Create"] = func(ctx context.Context, t *testing.T, f *fixture) { suite.RunTestCreate(ctx, t, f, f.wantStored) }
	maps.Copy(tests, testsOfThisMinor)
	tests["GuaranteedUpdate"] = func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestGuaranteedUpdate(ctx, t, f, f.wantStored)
	}
	tests["List"] = func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestList(ctx, t, f, f.compact, true, f.lists)
	}
	tests["ConsistentList"] = func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestConsistentList(ctx, t, f, f.increaseRevision, false, true, false) // lists are as up to date as without a cache
	}
	tests["GetListNonRecursive"] = func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestGetListNonRecursive(ctx, t, f.increaseRevision, f)
	}
	tests["ListInconsistentContinuation"] = func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestListInconsistentContinuation(ctx, t, pagedAtAnyVersion{f}, f.compact)
	}
	tests["CompactRevision"] = func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestCompactRevision(ctx, t, f, f.increaseRevision, f.compact)
	}
	tests["Stats"] = func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestStats(ctx, t, f, f.config.Codec, f.transformer, true)
	}
	tests["WatchFromZero"] = func(ctx context.Context, t *testing.T, f *fixture) { suite.RunTestWatchFromZero(ctx, t, f, f.compact) }
	tests["WatchDispatchBookmarkEvents"] = func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestWatchDispatchBookmarkEvents(ctx, t, f, true)
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			// Some tests set feature gates, which are global.
			if !strings.HasPrefix(name, "WatchSemantic") && name != "WatchListMatchSingle" {
				t.Parallel()
			}
			test(t.Context(), t, newFixture(t, 0))
		})
	}
}
