package cluster

// Users and groups.
const (
	// BootstrapGroup is kubeadm's group for join tokens, so that its tokens and ours are alike.
	BootstrapGroup = "system:bootstrappers:kubeadm:default-node-token"
	NodeGroup      = "system:nodes"
	NodeUserPrefix = "system:node:"
	// AgentGroup runs kube-proxy, the pod network and the tunnel, so that NodeGroup needs no more rights.
	AgentGroup      = "nacelle:agents"
	AgentUserPrefix = "nacelle:agent:"
	// KubeletClientUser is the API server, as kubelets see it.
	KubeletClientUser = "kube-apiserver-kubelet-client"
	// FrontProxyUser is the API server, as aggregated APIs see it.
	FrontProxyUser = "front-proxy-client"
)

// Nacelle's own paths on the API port. RBAC guards them as non-resource URLs.
const (
	StatusPath     = "/nacelle/v1/status"
	TunnelPath     = "/nacelle/v1/tunnel"
	ForwardPath    = "/nacelle/v1/forward"
	BinaryPath     = "/nacelle/v1/binary"
	BinaryInfoPath = "/nacelle/v1/binary-info"
	DatabasePath   = "/nacelle/v1/database"
)

// JoinedLabel marks the nodes whose agent runs on the machine itself, so that
// the agent DaemonSet leaves them alone.
const JoinedLabel = "nacelle.io/joined"

// AgentHealthPort is where an agent says, on loopback, whether it works.
const AgentHealthPort = 6447
