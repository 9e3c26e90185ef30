// Package stock prepares a control plane of upstream's etcd, kube-apiserver, kube-controller-manager and
// kube-scheduler, with none of Nacelle's code. It writes their files and returns their command lines. The caller
// starts them, on loopback or on a lab host.
package stock

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// These are also Nacelle's default ranges.
const (
	ServiceRange = "10.96.0.0/12"
	PodRange     = "10.244.0.0/16"
)

// ControlPlane describes a stock control plane. Call Prepare before any other method.
type ControlPlane struct {
	// Dir gets the certificates, under kubeadm's names in pki/, and etcd's data.
	Dir string
	// API is where the API server listens.
	API netip.AddrPort
	// EtcdPort and EtcdPeerPort are on 127.0.0.1.
	EtcdPort, EtcdPeerPort uint16
	// KubeadmDefaults selects RSA keys, no encryption, leader election, metrics ports and upstream's rate limits.
	// Otherwise those settings are the same as Nacelle's.
	KubeadmDefaults bool
	// Issuer overrides the default issuer of service-account tokens.
	Issuer string
	// EtcdProgram is the path of an etcd to run in place of the one in go.mod.
	EtcdProgram string
}

func (c ControlPlane) path(name string) string { return filepath.Join(c.Dir, name) }

// AdminKubeconfig returns the path of a kubeconfig for system:masters.
func (c ControlPlane) AdminKubeconfig() string { return c.path("admin.conf") }

// Etcd returns the command line of etcd.
func (c ControlPlane) Etcd(t testing.TB) []string {
	client, peer := fmt.Sprint("https://127.0.0.1:", c.EtcdPort), fmt.Sprint("https://127.0.0.1:", c.EtcdPeerPort)
	cert, key, ca := c.path("pki/etcd/server.crt"), c.path("pki/etcd/server.key"), c.path("pki/etcd/ca.crt")
	if c.EtcdProgram == "" {
		c.EtcdProgram = upstream.Etcd(t)
	}
	args := []string{
		c.EtcdProgram, "--name=stock", "--data-dir=" + c.path("etcd"),
		"--listen-client-urls=" + client, "--advertise-client-urls=" + client,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=stock=" + peer,
		"--client-cert-auth", "--cert-file=" + cert, "--key-file=" + key, "--trusted-ca-file=" + ca,
		"--peer-client-cert-auth", "--peer-cert-file=" + cert, "--peer-key-file=" + key, "--peer-trusted-ca-file=" + ca,
	}
	if c.KubeadmDefaults {
		args = append(args, "--watch-progress-notify-interval=5s")
	}
	return args
}

// APIServer returns the command line of kube-apiserver.
func (c ControlPlane) APIServer(t testing.TB) []string {
	args := []string{
		upstream.APIServer(t), "--bind-address=" + c.API.Addr().String(), fmt.Sprint("--secure-port=", c.API.Port()),
		"--advertise-address=" + c.API.Addr().String(), "--service-cluster-ip-range=" + ServiceRange, "--allow-privileged",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--enable-bootstrap-token-auth",
		"--tls-cert-file=" + c.path("pki/apiserver.crt"), "--tls-private-key-file=" + c.path("pki/apiserver.key"),
		"--client-ca-file=" + c.path("pki/ca.crt"),
		fmt.Sprint("--etcd-servers=https://127.0.0.1:", c.EtcdPort), "--etcd-cafile=" + c.path("pki/etcd/ca.crt"),
		"--etcd-certfile=" + c.path("pki/apiserver-etcd-client.crt"), "--etcd-keyfile=" + c.path("pki/apiserver-etcd-client.key"),
		"--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
		"--kubelet-client-certificate=" + c.path("pki/apiserver-kubelet-client.crt"),
		"--kubelet-client-key=" + c.path("pki/apiserver-kubelet-client.key"),
		"--proxy-client-cert-file=" + c.path("pki/front-proxy-client.crt"),
		"--proxy-client-key-file=" + c.path("pki/front-proxy-client.key"),
		"--requestheader-client-ca-file=" + c.path("pki/front-proxy-ca.crt"), "--requestheader-allowed-names=front-proxy-client",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--service-account-issuer=" + cmp.Or(c.Issuer, "https://kubernetes.default.svc.cluster.local"),
		"--service-account-key-file=" + c.path("pki/sa.pub"), "--service-account-signing-key-file=" + c.path("pki/sa.key"),
	}
	if c.API.Addr().IsLoopback() { // Endpoints can't hold a loopback address
		args = append(args, "--endpoint-reconciler-type=none")
	}
	if !c.KubeadmDefaults {
		args = append(args, "--encryption-provider-config="+c.path("encryption.yaml"))
	}
	return args
}

// ControllerManager returns the command line of kube-controller-manager. Start it once the API server is ready.
func (c ControlPlane) ControllerManager(t testing.TB) []string {
	return append(c.client(upstream.ControllerManager(t), "controller-manager.conf"),
		"--controllers=*,bootstrapsigner,tokencleaner", "--use-service-account-credentials",
		"--allocate-node-cidrs", "--cluster-cidr="+PodRange, "--service-cluster-ip-range="+ServiceRange,
		"--root-ca-file="+c.path("pki/ca.crt"), "--service-account-private-key-file="+c.path("pki/sa.key"),
		"--cluster-signing-cert-file="+c.path("pki/ca.crt"), "--cluster-signing-key-file="+c.path("pki/ca.key"),
		"--flex-volume-plugin-dir="+c.path("flexvolume"))
}

// Scheduler returns the command line of kube-scheduler. Start it once the API server is ready.
func (c ControlPlane) Scheduler(t testing.TB) []string {
	return c.client(upstream.Scheduler(t), "scheduler.conf")
}

func (c ControlPlane) client(program, kubeconfig string) []string {
	kubeconfig = c.path(kubeconfig)
	args := []string{program, "--kubeconfig=" + kubeconfig}
	if c.KubeadmDefaults {
		return append(args, "--bind-address=127.0.0.1", "--authentication-kubeconfig="+kubeconfig,
			"--authorization-kubeconfig="+kubeconfig)
	}
	return append(args, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000")
}
