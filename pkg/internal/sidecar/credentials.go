package sidecar

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

// Timers stand still while a machine is suspended and miss a corrected clock,
// so certificates are looked at often instead of waited for.
const credentialCheckPeriod = 5 * time.Second

type certificate struct {
	name   string
	file   rundir.File
	issuer identity.Keys
	spec   pki.Spec
}

func (s *Sidecar) certificates(id *identity.Identity, settings cluster.Settings) []certificate {
	etcdNames := []string{"127.0.0.1", "localhost"}
	if s.Pod != nil {
		etcdNames = append(etcdNames, s.Pod.Host.String())
	}
	masters := []string{user.SystemPrivilegedGroup}
	return []certificate{
		{"serving", rundir.Serving, id.ClusterCAs, pki.Spec{User: "kube-apiserver", Names: settings.APINames}},
		{"kubelet-client", rundir.KubeletClient, id.ClusterCAs, pki.Spec{User: cluster.KubeletClientUser}},
		{"front-proxy-client", rundir.FrontProxy, id.FrontProxyCAs, pki.Spec{User: cluster.FrontProxyUser}},
		{"etcd-server", rundir.EtcdServer, id.EtcdCAs, pki.Spec{User: "etcd", Names: etcdNames}},
		{"etcd-client", rundir.EtcdClient, id.EtcdCAs, pki.Spec{User: "kube-apiserver-etcd-client"}},
		{"admin", rundir.Admin, id.ClusterCAs, pki.Spec{User: "admin", Groups: []string{id.Admin.Group}}},
		// These two never leave the server's machine, and must work when RBAC is empty or broken.
		{"sidecar", rundir.Sidecar, id.ClusterCAs, pki.Spec{User: "nacelle:sidecar", Groups: masters}},
		{"cli", rundir.CommandLine, id.ClusterCAs, pki.Spec{User: "nacelle:cli", Groups: masters}},
	}
}

// KeepCredentials issues every file that the server needs, calls ready, and
// then keeps them current until ctx ends.
func (s *Sidecar) KeepCredentials(ctx context.Context, ready func()) error {
	if err := s.Issue(ctx, time.Now()); err != nil {
		return err
	}
	ready()
	var changed lifecycle.Trigger
	if s.Pod != nil {
		changed = s.Pod.Changed
	}
	for changed.Wait(ctx, credentialCheckPeriod) {
		_ = lifecycle.Retry(ctx, "Renewing certificates", credentialCheckPeriod, func(ctx context.Context) error {
			err := s.Issue(ctx, time.Now())
			if s.Pod != nil {
				err = errors.Join(err, s.Run.Heartbeat(), s.Pod.Tenant.GuardIdentity(ctx))
			}
			return s.report(ctx, "certificates", err)
		})
	}
	return nil
}

// Issue brings the files in line with the identity and the time. It rewrites only those that are out of date.
func (s *Sidecar) Issue(ctx context.Context, now time.Time) error {
	now = now.Truncate(time.Second)
	id, err := identity.Update(ctx, s.Store, func(id *identity.Identity) (bool, error) { return id.RedateCAs(now) })
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(s.Run), 0o700); err != nil {
		return err
	}
	if err := s.writeForSnapshots(id); err != nil {
		return err
	}
	// Trust goes first, so that no certificate appears before its CA.
	inventory, err := s.writeKeys(id)
	if err != nil {
		return err
	}
	settings := s.settings()
	var admin pki.Leaf
	for _, certificate := range s.certificates(id, settings) {
		leaf, err := s.ensure(certificate, now)
		if err != nil {
			return err
		}
		inventory = append(inventory, status.Credential{Name: certificate.name, Expires: leaf.Cert.NotAfter})
		if certificate.file == rundir.Admin {
			admin = leaf
		}
	}

	adminConfig, adminErr := kubeconfig.Embedded("nacelle-"+id.ID[:min(6, len(id.ID))], s.publicServer(settings), id.ClusterCAs.Bundle(), admin)
	// Relative names keep working where the directory is mounted under another path.
	localConfig, localErr := kubeconfig.Referring(s.LocalServer, string(rundir.ClusterCAs), string(rundir.CommandLine))
	inventoryJSON, inventoryErr := json.Marshal(inventory)
	state := rundir.State{IdentityID: id.ID, Founded: id.Founded, Recovery: id.Recovery, Endpoint: settings.Endpoint, Replicas: 1}
	if s.Pod != nil {
		state.Replicas = s.Pod.Tenant.Replicas()
	}
	stateJSON, stateErr := json.Marshal(state)
	if err := errors.Join(adminErr, localErr, inventoryErr, stateErr); err != nil {
		return err
	}
	return errors.Join(
		s.Run.Write(rundir.LocalKubeconfig, localConfig),
		s.Run.Write(rundir.Inventory, inventoryJSON),
		atomicfile.Write(s.AdminKubeconfig, adminConfig, 0o600),
		s.Run.Write(rundir.StateFile, stateJSON),
	)
}

func (s *Sidecar) ensure(certificate certificate, now time.Time) (pki.Leaf, error) {
	ca, err := certificate.issuer.Active().CA()
	if err != nil {
		return pki.Leaf{}, err
	}
	certificate.spec.Lifetime = s.CertLifetime
	data, _ := s.Run.Read(certificate.file)
	if old, err := pki.ParseLeaf(data); err == nil && old.Current(ca, certificate.spec, now) {
		return old, nil
	}
	leaf, err := ca.Issue(certificate.spec, now)
	if err != nil {
		return pki.Leaf{}, err
	}
	logging.Log().V(1).Info("Issued a certificate", "name", certificate.name, "expires", leaf.Cert.NotAfter)
	return leaf, s.Run.Write(certificate.file, leaf.PEM())
}
