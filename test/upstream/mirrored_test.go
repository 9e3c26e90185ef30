package upstream

// upstreamFunction names a function in a dependency, or a variable that holds one.
type upstreamFunction struct{ module, file, name string }

const (
	kubernetesModule = "k8s.io/kubernetes"
	apiserverModule  = "k8s.io/apiserver"
	extensionsModule = "k8s.io/apiextensions-apiserver"
	openAPIModule    = "k8s.io/kube-openapi"
	etcdModule       = "go.etcd.io/etcd/server/v3"
	clusterAPIModule = "sigs.k8s.io/cluster-api"
)

// mirrored maps a file under pkg/internal to the upstream functions that it replaces, or whose details it depends on.
// Add a function here only if no test of behaviour would notice a change to it. The watch cache, for example, runs
// upstream's own storage tests.
var mirrored = map[string][]upstreamFunction{
	"controlplane/apiserver/chain.go": {
		{kubernetesModule, "cmd/kube-apiserver/app/config.go", "NewConfig"},
	},
	"controlplane/apiserver/genericconfig.go": {
		{kubernetesModule, "pkg/controlplane/apiserver/config.go", "BuildGenericConfig"},
	},
	"controlplane/apiserver/loopback.go": {
		{apiserverModule, "pkg/server/options/serving_with_loopback.go", "applyTo"},
	},
	"controlplane/controllers/crash.go": {
		{"k8s.io/apimachinery", "pkg/util/runtime/runtime.go", "handleCrash"},
	},
	"controlplane/controllers/legacytokens.go": {
		{kubernetesModule, "cmd/kube-controller-manager/app/service_accounts.go", "newServiceAccountTokenController"},
	},
	"controlplane/controllers/manager.go": {
		{kubernetesModule, "cmd/kube-controller-manager/app/controllermanager.go", "CreateControllerContext"},
	},
	"controlplane/controllers/metrics.go": {
		{"k8s.io/component-base", "metrics/legacyregistry/registry.go", "CustomMustRegister"},
		{kubernetesModule, "pkg/controller/volume/persistentvolume/metrics/metrics.go", "Register"},
		{kubernetesModule, "pkg/controller/volume/attachdetach/metrics/metrics.go", "Register"},
		{kubernetesModule, "pkg/controller/volume/selinuxwarning/metrics.go", "RegisterMetrics"},
		{kubernetesModule, "pkg/controller/resourceclaim/metrics/metrics.go", "RegisterMetrics"},
	},
	"controlplane/controllers/nodeipam.go": {
		{kubernetesModule, "pkg/controller/nodeipam/ipam/cidr_allocator.go", "listNodes"},
	},
	"controlplane/controllers/scheduler.go": {
		{kubernetesModule, "cmd/kube-scheduler/app/server.go", "Setup"},
	},
	"controlplane/controllers/volumebinder.go": {
		{kubernetesModule, "cmd/kube-controller-manager/app/core.go", "newPersistentVolumeBinderController"},
	},
	"controlplane/etcd/logtrim.go": {
		{etcdModule, "etcdserver/server.go", "compactRaftLog"},
	},
	"controlplane/etcd/defragmentbatch.go": {
		{etcdModule, "storage/backend/backend.go", "defragdb"},
	},
	"controlplane/etcd/direct.go": {
		{etcdModule, "etcdserver/api/v3rpc/interceptor.go", "newUnaryInterceptor"},
	},
	"controlplane/sharedinformer/customresource.go": {
		{kubernetesModule, "pkg/controller/garbagecollector/graph_builder.go", "controllerFor"},
		{kubernetesModule, "pkg/controller/resourcequota/resource_quota_monitor.go", "controllerFor"},
		{kubernetesModule, "pkg/controller/resourcequota/resource_quota_monitor.go", "SyncMonitors"},
	},
	"controlplane/sharedinformer/scheduler.go": {
		{kubernetesModule, "pkg/scheduler/scheduler.go", "New"},
		{kubernetesModule, "pkg/scheduler/scheduler.go", "newPodInformer"},
		{kubernetesModule, "pkg/scheduler/backend/cache/cache.go", "UpdatePod"},
	},
	"controlplane/sharedinformer/parameters.go": {
		{apiserverModule, "pkg/admission/plugin/policy/generic/policy_source.go", "ensureParamsForPolicyLocked"},
		{apiserverModule, "pkg/admission/plugin/policy/generic/policy_dispatcher.go", "CollectParams"},
	},
	"controlplane/sharedinformer/trim.go": {
		{"k8s.io/client-go", "tools/cache/reflector.go", "watchList"},
		{kubernetesModule, "pkg/controller/bootstrap/bootstrapsigner.go", "DefaultSignerOptions"},
		{kubernetesModule, "pkg/controller/certificates/rootcacertpublisher/publisher.go", "syncNamespace"},
		{kubernetesModule, "pkg/controller/storageversionmigrator/storageversionmigrator.go", "runMigration"},
		{kubernetesModule, "pkg/serviceaccount/legacy.go", "Validate"},
	},
	"controlplane/tuning/bootstraproles.go": {
		{kubernetesModule, "pkg/registry/rbac/rest/storage_rbac.go", "PostStartHook"},
		{kubernetesModule, "pkg/registry/rbac/rest/storage_rbac.go", "ensureRBACPolicy"},
	},
	"controlplane/tuning/crds/packed.go": {
		{extensionsModule, "pkg/controller/nonstructuralschema/nonstructuralschema_controller.go", "calculateCondition"},
		{extensionsModule, "pkg/apiserver/customresource_handler.go", "updateCustomResourceDefinition"},
	},
	"controlplane/tuning/crds/server.go": {
		{extensionsModule, "pkg/apiserver/customresource_handler.go", "ServeHTTP"},
		{extensionsModule, "pkg/apiserver/customresource_handler.go", "serveResource"},
	},
	"controlplane/tuning/crds/build.go": {
		{extensionsModule, "pkg/apiserver/customresource_handler.go", "NewCustomResourceDefinitionHandler"},
		{extensionsModule, "pkg/apiserver/customresource_handler.go", "getOrCreateServingInfoFor"},
	},
	"controlplane/tuning/crds/storage.go": {
		{extensionsModule, "pkg/apiserver/customresource_handler.go", "GetRESTOptions"},
	},
	"controlplane/tuning/etcdclient.go": {
		{apiserverModule, "pkg/storage/storagebackend/factory/etcd3.go", "newETCD3Storage"},
		{apiserverModule, "pkg/storage/storagebackend/factory/etcd3.go", "newETCD3Client"},
	},
	"controlplane/tuning/lazycrds.go": {
		{extensionsModule, "pkg/apiserver/apiserver.go", "New"},
	},
	"controlplane/tuning/lazyopenapi.go": {
		{apiserverModule, "pkg/server/genericapiserver.go", "PrepareRun"},
	},
	"controlplane/tuning/leases.go": {
		{kubernetesModule, "pkg/controlplane/apiserver/server.go", "New"},
	},
	"controlplane/tuning/openapi/customspecs.go": {
		{extensionsModule, "pkg/controller/openapi/controller.go", "createSpecCache"},
		{extensionsModule, "pkg/controller/openapi/builder/merge.go", "MergeSpecs"},
		{extensionsModule, "pkg/controller/openapiv3/controller.go", "buildV3Spec"},
	},
	"controlplane/tuning/openapi/protobuf.go": {
		{openAPIModule, "pkg/handler/handler.go", "ToProtoBinary"},
		{openAPIModule, "pkg/handler3/handler.go", "ToV3ProtoBinary"},
	},
	"controlplane/tuning/policystatus.go": {{
		kubernetesModule, "cmd/kube-controller-manager/app/validatingadmissionpolicystatus.go",
		"newValidatingAdmissionPolicyStatusController",
	}},
	"controlplane/tuning/poststarthooks.go": {
		{kubernetesModule, "pkg/registry/scheduling/rest/storage_scheduling.go", "AddSystemPriorityClasses"},
	},
	"controlplane/tuning/queuemetrics.go": {
		{"k8s.io/client-go", "util/workqueue/queue.go", "updateUnfinishedWorkLoop"},
		{"k8s.io/client-go", "util/workqueue/queue.go", "updateUnfinishedWork"},
		{"k8s.io/client-go", "util/workqueue/metrics.go", "get"},
		{"k8s.io/client-go", "util/workqueue/metrics.go", "done"},
	},
	"controlplane/tuning/watchcaches.go": {
		{apiserverModule, "pkg/registry/generic/registry/storage_factory.go", "StorageWithCacher"},
	},
	"controlplane/tuning/watchcache/list.go": {
		{apiserverModule, "pkg/registry/generic/registry/store.go", "DeleteCollection"},
		{extensionsModule, "pkg/controller/finalizer/crd_finalizer.go", "deleteInstances"},
	},
	"controlplane/tuning/watchcache/watchmemory.go": {
		{apiserverModule, "pkg/endpoints/handlers/watch.go", "HandleHTTP"},
		{apiserverModule, "pkg/endpoints/handlers/response.go", "newWatchEncoder"},
	},
	"controlplane/tuning/routedocs.go": {
		{apiserverModule, "pkg/server/mux/pathrecorder.go", "trackCallers"},
	},
	"controlplane/tuning/routepatterns.go": {
		{apiserverModule, "pkg/server/handler.go", "NewAPIServerHandler"},
	},
	"controlplane/tuning/trim.go": {{
		kubernetesModule, "pkg/controlplane/controller/clusterauthenticationtrust/cluster_authentication_trust_controller.go",
		"NewClusterAuthenticationTrustController",
	}},
	"operator/managementmove/clusterctl.go": {
		{clusterAPIModule, "cmd/clusterctl/client/cluster/mover.go", "Move"},
		{clusterAPIModule, "cmd/clusterctl/client/cluster/mover.go", "move"},
		{clusterAPIModule, "cmd/clusterctl/client/cluster/mover.go", "createTargetObject"},
	},
	"operator/managementmove/objects.go": {
		{clusterAPIModule, "cmd/clusterctl/client/cluster/mover.go", "deleteSourceObject"},
	},
}
