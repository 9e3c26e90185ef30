package cluster

// Users and groups.
const (
	// BootstrapGroup is the group of join tokens. It is kubeadm's group, so that kubeadm's tokens and Nacelle's are
	// interchangeable.
	BootstrapGroup = "system:bootstrappers:kubeadm:default-node-token"
	NodeGroup      = "system:nodes"
	NodeUserPrefix = "system:node:"
	// AgentGroup has the permissions for kube-proxy, the pod network and the tunnel, so that NodeGroup needs no extra
	// ones.
	AgentGroup      = "nacelle:agents"
	AgentUserPrefix = "nacelle:agent:"
	// KubeletClientUser is the user as which the API server authenticates to kubelets.
	KubeletClientUser = "kube-apiserver-kubelet-client"
	// FrontProxyUser is the user as which the API server authenticates to aggregated API servers.
	FrontProxyUser = "front-proxy-client"
)

// Nacelle serves these paths on the API port. RBAC authorizes them as non-resource URLs.
const (
	StatusPath        = "/nacelle/v1/status"
	TunnelPath        = "/nacelle/v1/tunnel"
	ForwardPath       = "/nacelle/v1/forward"
	BinaryPath        = "/nacelle/v1/binary"
	BinaryInfoPath    = "/nacelle/v1/binary-info"
	InstallScriptPath = "/nacelle/v1/install.sh"
	DatabasePath      = "/nacelle/v1/database"
	SnapshotPath      = "/nacelle/v1/snapshot"
	KubeconfigPath    = "/nacelle/v1/kubeconfig"
	RevocationsPath   = "/nacelle/v1/revocations"
	RotatePathPrefix  = "/nacelle/v1/rotate/" // followed by the kind of rotation
)

// JoinedLabel marks the nodes that were joined with `nacelle join`. Their agent runs directly on the machine, so the
// agent DaemonSet skips them.
const JoinedLabel = "nacelle.io/joined"

// AgentHealthPort is the loopback port on which a node agent serves its health check.
const AgentHealthPort = 6447
