package sidecar

import (
	"bytes"
	"os"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// certificate describes one certificate that the sidecar issues.
type certificate struct {
	// name appears in the status and in metrics.
	name   string
	file   rundir.File
	issuer identity.Key
	spec   pki.Spec
}

// certificatesFor lists all certificates that the sidecar issues.
func certificatesFor(id *identity.Identity, observed observation) []certificate {
	etcdNames := append([]string{"127.0.0.1", "localhost"}, observed.etcdPeerNames...)
	masters := []string{user.SystemPrivilegedGroup}
	return []certificate{
		{"serving", rundir.Serving, id.ClusterCAs.Active(), pki.Spec{User: "kube-apiserver", Names: observed.settings.APINames}},
		{"kubelet-client", rundir.KubeletClient, id.ClusterCAs.Active(), pki.Spec{User: cluster.KubeletClientUser}},
		{"front-proxy-client", rundir.FrontProxy, id.FrontProxyCAs.Active(), pki.Spec{User: cluster.FrontProxyUser}},
		{"etcd-server", rundir.EtcdServer, id.EtcdCAs.Active(), pki.Spec{User: "etcd", Names: etcdNames}},
		{"etcd-client", rundir.EtcdClient, id.EtcdCAs.Active(), pki.Spec{User: "kube-apiserver-etcd-client"}},
		{"admin-kubeconfig", rundir.Admin, id.UserCA(), pki.Spec{User: cluster.AdminUser, Groups: []string{id.Admin.Group}}},
		// These two bypass RBAC, because they must work when it is empty or broken. They never leave the server's machine.
		{"sidecar", rundir.Sidecar, id.ClusterCAs.Active(), pki.Spec{User: "nacelle:sidecar", Groups: masters}},
		{"cli-kubeconfig", rundir.CommandLine, id.ClusterCAs.Active(), pki.Spec{User: "nacelle:cli", Groups: masters}},
	}
}

// writeCertificates writes the certificates and the kubeconfigs, and returns their entries for the inventory.
func (s *Sidecar) writeCertificates(id *identity.Identity, observed observation, now time.Time) ([]status.Credential, error) {
	var inventory []status.Credential
	var admin pki.Leaf
	renewAll := s.isRenewalRequested(id)
	for _, cert := range certificatesFor(id, observed) {
		leaf, err := s.ensureCertificate(cert, renewAll, now)
		if err != nil {
			return nil, err
		}
		kind := status.KindCertificate
		if cert.file == rundir.Admin || cert.file == rundir.CommandLine {
			kind = status.KindKubeconfig
		}
		inventory = append(inventory, describeLeaf(cert.name, kind, leaf))
		if cert.file == rundir.Admin {
			admin = leaf
		}
	}
	return inventory, s.writeKubeconfigs(id, observed, admin)
}

func (s *Sidecar) writeKubeconfigs(id *identity.Identity, observed observation, admin pki.Leaf) error {
	clusterName := "nacelle-" + id.ID[:min(6, len(id.ID))]
	adminConfig, err := kubeconfig.Embedded(clusterName, observed.publicServer(), id.ClusterCAs.BundleWithIssuers(), admin)
	if err != nil {
		return err
	}
	// The file names are relative, so that they still work where the directory is mounted at another path.
	localConfig, err := kubeconfig.WithFilePaths(s.config.LocalServer, string(rundir.ClusterCAs), string(rundir.CommandLine))
	if err != nil {
		return err
	}
	if err := s.config.Run.Write(rundir.LocalKubeconfig, localConfig); err != nil {
		return err
	}
	previous, _ := os.ReadFile(s.config.AdminKubeconfig)
	err = atomicfile.Write(s.config.AdminKubeconfig, adminConfig, 0o600)
	if !bytes.Equal(previous, adminConfig) {
		s.kubeconfigChanged.Fire()
	}
	return err
}

func describeLeaf(name, kind string, leaf pki.Leaf) status.Credential {
	return status.Credential{Name: name, Kind: kind, Created: leaf.IssuedAt(), Expires: leaf.Cert.NotAfter}
}

// isRenewalRequested reports whether `nacelle rotate certs` has begun a rotation that the run directory doesn't list yet.
// That is true for only one sync, because the sync then adds the rotation to the list.
func (s *Sidecar) isRenewalRequested(id *identity.Identity) bool {
	requested := id.Rotation(identity.Certs)
	if requested == nil {
		return false
	}
	listed, _ := rundir.ReadJSON[[]status.Rotation](s.config.Run, rundir.Rotations)
	return !slices.ContainsFunc(listed, func(r status.Rotation) bool { return r.ID == requested.ID })
}

// ensureCertificate returns the certificate in cert's file. It first issues a new one if renew is set,
// or if the file's is missing, due for renewal, or doesn't match cert.
func (s *Sidecar) ensureCertificate(cert certificate, renew bool, now time.Time) (pki.Leaf, error) {
	ca, err := cert.issuer.CA()
	if err != nil {
		return pki.Leaf{}, err
	}
	cert.spec.Lifetime = s.config.CertLifetime
	data, _ := s.config.Run.Read(cert.file)
	existing, err := pki.ParseLeaf(data)
	if err == nil && !renew && existing.IsCurrent(ca, cert.spec, now) {
		return existing, nil
	}
	leaf, err := ca.Issue(cert.spec, now)
	if err != nil {
		return pki.Leaf{}, err
	}
	logging.Log().V(1).Info("Issued a certificate", "name", cert.name, "expires", leaf.Cert.NotAfter)
	return leaf, s.config.Run.Write(cert.file, leaf.PEM())
}
