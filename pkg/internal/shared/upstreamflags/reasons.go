package upstreamflags

// These say why a flag is refused and what to use instead. They appear in errors, and in the tables of
// docs/reference/upstream-flags.md.
const (
	useVerbosity     = "all components share one log; use --verbosity"
	useListen        = "use --listen"
	useEndpoint      = "use --endpoint"
	useServiceCIDR   = "use --service-cidr"
	usePodCIDR       = "use --pod-cidr"
	useShutdownDelay = "use --shutdown-delay"
	useTunnel        = "use --tunnel and --dial-directly"
	useDataDir       = "use --data-dir"
	useStorageQuota  = "use --storage-quota"
	usePluginLists   = "it could turn off NodeRestriction; use enable-admission-plugins and disable-admission-plugins"
	useEtcdArg       = "it would replace Nacelle's settings; pass each flag with --etcd-arg"

	managedStorage    = "the API server uses the embedded etcd; use --data-dir and --etcd-arg"
	managedEncryption = "Nacelle manages the encryption of Secrets; use `nacelle rotate encryption-key` to replace the key"
	managedKeys       = "Nacelle manages the certificates; use --ca-cert, --san and --cert-lifetime"
	managedSigningKey = "Nacelle manages the signing key; use --service-account-key-type and `nacelle rotate service-account-key`"
	managedMembers    = "Nacelle manages etcd's membership; set the chart's replicas value"
	managedListeners  = "only the server connects to etcd; use --monitor-listen for metrics and `nacelle snapshot` for backups"

	neededAnonymous = "joining workers read cluster-info anonymously; " +
		"use authentication-config to limit anonymous requests to that path"
	neededTokens  = "workers join with bootstrap tokens; use `nacelle token delete` to revoke them"
	runsInProcess = "the component runs inside the server and has no port, kubeconfig or leader election of its own; " +
		"remove the flag"
	sharedMetrics         = "all components share one set of metrics and profiles; set the flag with --apiserver-arg"
	perControllerAccounts = "each controller always uses its own service account; remove the flag"
	volumesOnServer       = "it would create volumes on the server instead of a node; use a provisioner that runs in a pod"
	losesData             = "it can lose data; use `nacelle recover` if quorum is lost, or a faster disk if etcd is slow"
	compactedByAPI        = "the API server compacts etcd; use --apiserver-arg etcd-compaction-interval"
	uncompressedStorage   = "Nacelle's watch cache, backups and key rotation expect objects to be stored uncompressed; remove the flag"
	noEffectInEtcd        = "etcd ignores it; remove the flag"
)

// These are warnings about values that are accepted but can do harm.
const (
	noPrivilegedAgent = "the agent can't start on nodes joined with kubeadm, because it runs there as a privileged pod"
	noCompaction      = "nothing compacts etcd's history, so the database grows until it nears its quota"
	noNodeRanges      = "nodes get no pod range, which Nacelle's pod network needs; " +
		"use --pod-network=false and a CNI plugin that assigns addresses itself"
	shortCertificates = "node certificates are backdated by 5 minutes, " +
		"so kubelets renew them in a tight loop if they last less than 10 minutes"
	shortGracePeriod   = "kubelets report every 10 seconds, so a period under 20 seconds can mark healthy nodes as not ready"
	strictAudit        = "while the audit backend fails, every request is refused, including those of controllers and workers"
	noGarbageCollector = "dependent objects are never deleted, " +
		"and storage-version-migrator-controller is down unless you turn it off with the controllers flag"
	negativeActsAsZero  = "a negative value has the same effect as 0"
	tooFrequent         = "such a short period keeps the server busy"
	timesOut            = "requests time out whenever the server is busy"
	lowRequestRate      = "with less than one request per second, the component does its work very late"
	unusualWorkerCount  = "with no workers the controller does nothing, and too many use up the server's memory"
	kubeletsUnreachable = "the API server can't reach any kubelet for logs or exec"
	shortTokenCleanUp   = "the controller that cleans up legacy tokens fails, or deletes tokens that are in use"
	frequentElections   = "replicas keep electing new leaders"
	unusualRequestSize  = "with a low limit ordinary objects are refused, and with a high limit huge objects can fill the memory"
)

// These say why a value is accepted but not passed to the component.
const (
	noPeerProxy       = "replicas don't serve the API to each other, so they can't proxy requests to a peer during an upgrade"
	negativeIsInvalid = "a negative value has no meaning"
	tooFewStreams     = "the API server's watches would use up all streams and block its other requests"
)
