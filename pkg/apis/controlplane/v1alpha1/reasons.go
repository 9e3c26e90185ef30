package v1alpha1

// A condition that is true usually has its own type as the reason, such as "Available". The constants in this file are the
// other reasons. The Paused condition uses Cluster API's reasons, "Paused" and "NotPaused".
//
// While the API is not ready, the Available condition repeats the reason that best explains why. So most of these
// reasons can also appear there.

// ReasonFailed is the reason for an error that has no more specific reason. It can appear on any condition that is false.
const ReasonFailed = "Failed"

// These are reasons of the Configured condition, for any type of control plane.
const (
	// ReasonWaitingForCluster means that the operator waits for a Cluster API Cluster to refer to the control plane.
	ReasonWaitingForCluster = "WaitingForCluster"
	// ReasonWaitingForInfrastructure means that the Cluster's infrastructure object, which may hold the endpoint, can't be read.
	ReasonWaitingForInfrastructure = "WaitingForInfrastructure"
	// ReasonInvalidEndpoint means that the endpoint is malformed, or is required and missing.
	ReasonInvalidEndpoint = "InvalidEndpoint"
	// ReasonEndpointMismatch means that the Cluster or the load balancer has another endpoint than the control plane.
	ReasonEndpointMismatch = "EndpointMismatch"
	// ReasonKubeconfigMissing means that a kubeconfig Secret named in the spec can't be read, or lacks the key.
	ReasonKubeconfigMissing = "KubeconfigMissing"
	// ReasonKubeconfigRefused means that a kubeconfig is invalid or unsafe, or now points to another cluster.
	ReasonKubeconfigRefused = "KubeconfigRefused"
	// ReasonNotPublished means that the operator could not write the kubeconfig Secret or the CA Secret.
	ReasonNotPublished = "NotPublished"
)

// These are reasons of the Configured condition of a Hosted control plane.
const (
	// ReasonInvalidSpec means that the spec has a setting that the pods could not run with.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonUnknownVersion means that the operator has no image for spec.version.
	ReasonUnknownVersion = "UnknownVersion"
	// ReasonVersionSkew means that spec.version skips a minor version, or is a downgrade.
	ReasonVersionSkew = "VersionSkew"
	// ReasonVersionMismatch means that the image holds neither spec.version nor a later patch of it.
	ReasonVersionMismatch = "VersionMismatch"
	// ReasonNetworkMismatch means that a network setting conflicts with the Cluster's, or with the one in use.
	ReasonNetworkMismatch = "NetworkMismatch"
	// ReasonPodSecurity means that Pod Security admission would reject the pods.
	ReasonPodSecurity = "PodSecurity"
	// ReasonVolumeIncomplete means that a ConfigMap or Secret that the pods mount is missing, or lacks a key.
	ReasonVolumeIncomplete = "VolumeIncomplete"
	// ReasonNameTaken means that an object that the operator needs to create exists, and belongs to someone else.
	ReasonNameTaken = "NameTaken"
	// ReasonWaitingForAddress means that the Service has no external address yet.
	ReasonWaitingForAddress = "WaitingForAddress"
	// ReasonReplacingStorage means that unbound claims are being replaced, because the spec asks for another size or class.
	ReasonReplacingStorage = "ReplacingStorage"
	// ReasonGrowingStorage means that the volumes are growing to hosted.storage.size. The rest of the spec is applied.
	ReasonGrowingStorage = "GrowingStorage"
	// ReasonStorageNotGrown means that the hosting cluster or its storage driver refuses to grow a volume. The rest of the
	// spec is applied.
	ReasonStorageNotGrown = "StorageNotGrown"
	// ReasonDataMissing means that the control plane has run before, but its volumes and its identity are gone.
	ReasonDataMissing = "DataMissing"
	// ReasonDataKept means that an earlier control plane of the same name left data, and hosted.reuseData is not set.
	ReasonDataKept = "DataKept"

	// ReasonMoving means that a tenant move, or its rollback, is in progress.
	ReasonMoving = "Moving"
	// ReasonMoveRefused means that the tenant move that spec.hosting asks for can't start.
	ReasonMoveRefused = "MoveRefused"
	// ReasonRolledBack means that a tenant move was rolled back. It is tried again when the spec changes.
	ReasonRolledBack = "RolledBack"
	// ReasonInvalidPlacement means that the annotation that records where the pods run can't be parsed.
	ReasonInvalidPlacement = "InvalidPlacement"
)

// These are reasons of the Configured condition of a Host or External control plane.
const (
	// ReasonNotAllowed means that the operator's --allow-host does not allow this ClusterRole for this namespace.
	ReasonNotAllowed = "NotAllowed"
	// ReasonEndpointUnknown means that the operator's own cluster does not publish the address at which workers reach it.
	ReasonEndpointUnknown = "EndpointUnknown"
	// ReasonSwapFailed means that the operator could not exchange the user's kubeconfig for a token of its own.
	ReasonSwapFailed = "SwapFailed"
	// ReasonRenewalFailed means that the operator could not renew its token.
	ReasonRenewalFailed = "RenewalFailed"
)

// These are reasons of the APIReady condition.
const (
	// ReasonNoCredential means that the operator has no credential for the API yet.
	ReasonNoCredential = "NoCredential"
	// ReasonCredentialRejected means that the API answers 401 Unauthorized to the operator's credential.
	ReasonCredentialRejected = "CredentialRejected"
	// ReasonUnreachable means that the API does not answer, or reports that it is not ready.
	ReasonUnreachable = "Unreachable"
)

// These are reasons that only the Available condition has.
const (
	// ReasonStopped means that spec.replicas is 0.
	ReasonStopped = "Stopped"
	// ReasonPodNotReady means that a pod of the control plane is missing or not ready.
	ReasonPodNotReady = "PodNotReady"
	// ReasonWaitingForHook means that a hook with wait: true is not ready.
	ReasonWaitingForHook = "WaitingForHook"
	// ReasonDeleting means that the control plane is being deleted.
	ReasonDeleting = "Deleting"
)

// These are reasons of the Healthy condition. While the API is not ready, it is false with the same reason as Available.
const (
	// ReasonUnhealthy means that the server reports a problem.
	ReasonUnhealthy = "Unhealthy"
	// ReasonNoReport means that the API is ready, but the server gives no usable report. The condition is then unknown.
	ReasonNoReport = "NoReport"
)

// ReasonCronJobRefused is the reason of the VerificationScheduled condition.
const ReasonCronJobRefused = "CronJobRefused"

// These are reasons of the HooksReady condition.
const (
	// ReasonHookMissing means that the NacelleHook does not exist.
	ReasonHookMissing = "HookMissing"
	// ReasonHookNotAllowed means that the hook's allowedNamespaces do not include the control plane's namespace.
	ReasonHookNotAllowed = "HookNotAllowed"
	// ReasonHookInvalid means that the hook's manifests can't be rendered with the given variables, or that its
	// selector is invalid.
	ReasonHookInvalid = "HookInvalid"
	// ReasonHookFailed means that one of the hook's objects could not be applied, or has failed, as a Job can.
	ReasonHookFailed = "HookFailed"
	// ReasonHookNotReady means that one of the hook's objects is applied, but not ready yet.
	ReasonHookNotReady = "HookNotReady"
)

// These are reasons of the WorkersCanJoin condition.
const (
	// ReasonJoinObjectsMissing means that the cluster lacks ConfigMaps or RBAC objects that `kubeadm join` needs.
	ReasonJoinObjectsMissing = "JoinObjectsMissing"
	// ReasonJoinObjectsFailed means that spec.addJoinObjects is set, and the operator could not create those objects.
	ReasonJoinObjectsFailed = "JoinObjectsFailed"
	// ReasonJoinRefused means that a trial join with a bootstrap token failed.
	ReasonJoinRefused = "JoinRefused"
	// ReasonProbeFailed means that the operator could not find out whether workers can join.
	ReasonProbeFailed = "ProbeFailed"
)

// These are reasons of the RollingOut condition.
const (
	// ReasonRollingOut means that pods are being replaced.
	ReasonRollingOut = "RollingOut"
	// ReasonNotRollingOut means that every pod is up to date.
	ReasonNotRollingOut = "NotRollingOut"
)

// These are reasons of the Upgrading condition. It is false for the last two.
const (
	// ReasonReplacingImage means that not all replicas are ready on the new image, which serves the old minor version.
	ReasonReplacingImage = "ReplacingImage"
	// ReasonSoaking means that all replicas run the new image, and hosted.upgrade.soak has not passed.
	ReasonSoaking = "Soaking"
	// ReasonBlocked means that something would break if the served version rose. The message names it.
	ReasonBlocked = "Blocked"
	// ReasonCheckFailed means that the operator could not find out what would break.
	ReasonCheckFailed = "CheckFailed"
	// ReasonWaitingForRollout means that a NacelleRollout took the first step, and has not allowed the second.
	ReasonWaitingForRollout = "WaitingForRollout"
	// ReasonRaisingVersion means that the pods are being replaced to serve the new minor version. Only a restore undoes that.
	ReasonRaisingVersion = "RaisingVersion"
	// ReasonVersionHeld means that the control plane remembers an older minor version than its image has.
	ReasonVersionHeld = "VersionHeld"
	// ReasonNotUpgrading means that no upgrade is in progress.
	ReasonNotUpgrading = "NotUpgrading"
)

// These are reasons of the Deleting condition.
const (
	// ReasonWaitingForPods means that a pod is still terminating. The Configured condition can have this reason too.
	ReasonWaitingForPods = "WaitingForPods"
	// ReasonCleanupFailed means that the operator could not remove something that it created.
	ReasonCleanupFailed = "CleanupFailed"
)
