// Package rundir names the files through which the sidecar supplies the server.
// All are derived from the identity and replaced atomically; none needs a backup.
package rundir

import "path/filepath"

// File is the name of one of those files.
type File string

// Trust bundles, keys and configuration.
const (
	ClusterCAs         File = "cluster-ca.crt"
	APICAs             File = "api-ca.crt" // the same and their issuers, for clients of the API
	FrontProxyCAs      File = "front-proxy-ca.crt"
	EtcdCAs            File = "etcd-ca.crt"
	SigningCA          File = "signing-ca.pem"    // the active cluster CA alone, with its key
	UserCA             File = "user-ca.pem"       // the one that signs kubeconfigs, likewise
	AdminGroups        File = "admin-groups.json" // an identity.Admin
	ServiceAccountKey  File = "service-account.key"
	ServiceAccountKeys File = "service-account.pub"
	EncryptionConfig   File = "encryption.json"
	Inventory          File = "inventory.json"      // a list of status.Credential
	SidecarNotice      File = "sidecar-notice.txt"  // warnings for the status, a line each
	SidecarProblem     File = "sidecar-problem.txt" // why the sidecar's last round failed; empty if it didn't
)

// What the two tell each other.
const (
	StateFile File = "state.json"
	// SettledFile exists once a sidecar in its own container has made its first round.
	SettledFile File = "settled"
	// RoleFile is the server's: whether its replica runs the controllers.
	RoleFile File = "role"
	// Rotations is a list of status.Rotation. It is written after the files of their phases.
	Rotations File = "rotations.json"
	// Applied is the server's: the steps of those rotations that it runs with.
	Applied File = "applied.json"
)

// What `nacelle rotate` and the sidecar tell each other.
const (
	RotationRequest File = "rotation-request.json"
	RotationAnswer  File = "rotation-answer.json"
)

// Leaf certificates, each with its key.
const (
	Serving       File = "serving.pem"
	KubeletClient File = "kubelet-client.pem"
	FrontProxy    File = "front-proxy-client.pem"
	EtcdServer    File = "etcd-server.pem"
	EtcdClient    File = "etcd-client.pem"
	Admin         File = "admin.pem"
	Sidecar       File = "sidecar.pem"
	CommandLine   File = "cli.pem"
)

// Desired is the sidecar's own: what the objects that it keeps in the cluster are made from.
const Desired File = "desired.json"

// LocalKubeconfig lets commands on the server's machine reach it, whatever the
// endpoint is, and also after the admin was revoked.
const LocalKubeconfig File = "cli.kubeconfig"

// Dir is the directory of the files.
type Dir string

// Path returns where file is.
func (d Dir) Path(file File) string { return filepath.Join(string(d), string(file)) }
