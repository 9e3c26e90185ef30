package rundir

import (
	"errors"
	"io/fs"
	"os"
)

// File is the name of a file in the run directory.
type File string

// The sidecar writes these CA bundles, keys and configuration files for the server.
const (
	ClusterCAs         File = "cluster-ca.crt"
	APICAs             File = "api-ca.crt" // the cluster CAs and their issuers, for clients of the API
	FrontProxyCAs      File = "front-proxy-ca.crt"
	EtcdCAs            File = "etcd-ca.crt"
	SigningCA          File = "signing-ca.pem"      // only the active cluster CA, with its key
	UserCA             File = "user-ca.pem"         // the cluster CA that signs kubeconfigs, with its key
	AdminGroups        File = "admin-groups.json"   // an identity.Admin
	ServiceAccountKey  File = "service-account.key" // the private key that signs tokens
	ServiceAccountKeys File = "service-account.pub" // all public keys that verify tokens
	EncryptionConfig   File = "encryption.json"
)

// The sidecar writes these certificates. Each file also holds the certificate's key.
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

// The sidecar reports to the server in these files.
const (
	// StateFile holds a State.
	StateFile File = "state.json"
	// SettledFile exists once a sidecar in its own container has reconciled the cluster for the first time.
	SettledFile File = "settled"
	// Rotations holds a list of status.Rotation. It is written after the keys and certificates of their phases.
	Rotations File = "rotations.json"
	// Inventory holds a list of status.Credential.
	Inventory File = "inventory.json"
	// SidecarNotice holds warnings for the status, one on each line.
	SidecarNotice File = "sidecar-notice.txt"
	// SidecarProblem holds the errors of the sidecar's failing tasks. It is empty if there are none.
	SidecarProblem File = "sidecar-problem.txt"
	// VolumeFile holds a Volume. Only a sidecar in its own container writes it.
	VolumeFile File = "volume.json"
)

// The server reports to the sidecar in these files.
const (
	// RoleFile holds a replica's Role.
	RoleFile File = "role"
	// Applied lists the steps of the running rotations that the server has applied.
	Applied File = "applied.json"
)

// `nacelle rotate` writes a request, and the sidecar writes the answer.
const (
	RotationRequest File = "rotation-request.json"
	RotationAnswer  File = "rotation-answer.json"
)

// A backup holds the content of these files, besides the database.
const (
	// Identity is the sidecar's copy of the identity.
	Identity File = "identity.json"
	// Settings holds the cluster's settings. The sidecar writes it.
	Settings File = "settings.json"
	// UpstreamFlags holds a list of datadir.UpstreamFlag. The server writes it.
	UpstreamFlags File = "upstream-flags.json"
	// ServedVersion holds a Served. The server writes it.
	ServedVersion File = "served-version.json"
)

// The server and the sidecar keep these files for `nacelle report`. Package processlog describes the logs and the runs.
const (
	ServerLog          File = "server.log"
	ServerRun          File = "server-run.txt"
	ServerPreviousRun  File = "server-previous-run.txt"
	SidecarLog         File = "sidecar.log"
	SidecarRun         File = "sidecar-run.txt"
	SidecarPreviousRun File = "sidecar-previous-run.txt"
	// ServerSettings lists the server's settings, without the values that may be secret.
	ServerSettings File = "server-settings.txt"
	// ReportSocket is where a server in a pod serves reports.
	ReportSocket File = "report.sock"
)

// Desired holds the inputs from which the sidecar builds its objects in the cluster. Only the sidecar reads it.
const Desired File = "desired.json"

// LocalKubeconfig lets commands on the server's machine reach the API.
// It works whatever the endpoint is, and also after the admin's access has been revoked.
const LocalKubeconfig File = "cli.kubeconfig"

// allFiles lists every File. A test checks it against the constants.
var allFiles = []File{
	ClusterCAs, APICAs, FrontProxyCAs, EtcdCAs, SigningCA, UserCA, AdminGroups, ServiceAccountKey, ServiceAccountKeys,
	EncryptionConfig, Inventory, SidecarNotice, SidecarProblem, StateFile, SettledFile, RoleFile, Rotations, Applied,
	RotationRequest, RotationAnswer, Serving, KubeletClient, FrontProxy, EtcdServer, EtcdClient, Admin, Sidecar, CommandLine,
	Desired, LocalKubeconfig, Identity, Settings, UpstreamFlags, ServedVersion,
	VolumeFile, ServerLog, ServerRun, ServerPreviousRun, SidecarLog, SidecarRun, SidecarPreviousRun, ServerSettings, ReportSocket,
}

// Clear removes Nacelle's files, and leaves any others in the directory.
func (d Dir) Clear() error {
	for _, file := range allFiles {
		if err := os.Remove(d.Path(file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
