package sidecar

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

// Timers stand still while a machine is suspended and miss a corrected clock,
// so certificates are looked at often instead of waited for.
const credentialCheckPeriod = 5 * time.Second

// longestRest is the time between rounds while nothing happens. A round parses every key, and would be a tenth of an idle tenant's CPU.
const longestRest = 30 * time.Second

type certificate struct {
	name   string
	file   rundir.File
	issuer identity.Key
	spec   pki.Spec
}

func (s *Sidecar) certificates(id *identity.Identity, settings cluster.Settings) []certificate {
	etcdNames := []string{"127.0.0.1", "localhost"}
	if s.Pod != nil {
		etcdNames = append(etcdNames, s.Pod.Host.String())
	}
	masters := []string{user.SystemPrivilegedGroup}
	return []certificate{
		{"serving", rundir.Serving, id.ClusterCAs.Active(), pki.Spec{User: "kube-apiserver", Names: settings.APINames}},
		{"kubelet-client", rundir.KubeletClient, id.ClusterCAs.Active(), pki.Spec{User: cluster.KubeletClientUser}},
		{"front-proxy-client", rundir.FrontProxy, id.FrontProxyCAs.Active(), pki.Spec{User: cluster.FrontProxyUser}},
		{"etcd-server", rundir.EtcdServer, id.EtcdCAs.Active(), pki.Spec{User: "etcd", Names: etcdNames}},
		{"etcd-client", rundir.EtcdClient, id.EtcdCAs.Active(), pki.Spec{User: "kube-apiserver-etcd-client"}},
		{"admin-kubeconfig", rundir.Admin, id.UserCA(), pki.Spec{User: "admin", Groups: []string{id.Admin.Group}}},
		// These two never leave the server's machine, and must work when RBAC is empty or broken.
		{"sidecar", rundir.Sidecar, id.ClusterCAs.Active(), pki.Spec{User: "nacelle:sidecar", Groups: masters}},
		{"cli-kubeconfig", rundir.CommandLine, id.ClusterCAs.Active(), pki.Spec{User: "nacelle:cli", Groups: masters}},
	}
}

// KeepCredentials issues every file that the server needs, calls ready, and
// then keeps them current until ctx ends.
func (s *Sidecar) KeepCredentials(ctx context.Context, ready func()) error {
	s.issued, s.toPublish = lifecycle.NewTrigger(), lifecycle.NewTrigger()
	if err := s.tendCredentials(ctx); err != nil {
		return err
	}
	ready()
	go s.watchMailbox(ctx)
	for last := time.Now().Round(0); ; {
		var isAsked bool
		select {
		case <-ctx.Done():
			return nil
		case <-s.Changed:
			isAsked = true
		case <-time.After(lifecycle.UntilNext(credentialCheckPeriod)):
		}
		_ = lifecycle.Retry(ctx, "Renewing certificates", credentialCheckPeriod, func(ctx context.Context) (err error) {
			if isAsked || !s.mayRest(time.Since(last).Abs()) {
				last = time.Now().Round(0) // by the wall clock
				err = s.tendCredentials(ctx)
			}
			if s.Pod != nil {
				err = errors.Join(err, s.Run.Heartbeat(), s.Pod.Tenant.GuardIdentity(ctx))
			}
			return s.report(ctx, "certificates", err)
		})
	}
}

func (s *Sidecar) mayRest(sinceLastRound time.Duration) bool {
	return sinceLastRound < min(longestRest, s.CertLifetime/20) && !s.rotating.Load() && !s.problems.exist()
}

// Issue brings the files in line with the identity and the time. It rewrites only those that are out of date.
func (s *Sidecar) Issue(ctx context.Context, now time.Time) error {
	s.issuing.Lock()
	defer s.issuing.Unlock()
	now = now.Truncate(time.Second)
	id, err := identity.Update(ctx, s.Store, func(id *identity.Identity) (bool, error) {
		redated, err := id.RedateCAs(now)
		return s.host(now).OutliveCA(id) || redated, err
	})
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
	keys, err := s.writeKeys(id)
	if err != nil {
		return err
	}
	settings := s.settingsFor(id)
	leaves, err := s.writeLeaves(id, settings, now)
	if err != nil {
		return err
	}
	if published := s.published.Load(); published != nil {
		leaves = append(leaves, *published)
	}
	trust, err := rotation.Trust(id)
	if err != nil {
		return err
	}
	state := rundir.State{IdentityID: id.ID, Founded: id.Founded, Recovery: id.Recovery, Endpoint: settings.Endpoint, Replicas: s.replicas()}
	if s.Pod != nil {
		state.Move = cluster.ParseMoveOrder(s.Pod.Tenant.Annotation(cluster.MoveAnnotation))
	}
	rotations := rotation.Describe(id, state.Replicas)
	if err := errors.Join(
		s.Run.Write(rundir.SidecarNotice, []byte(s.notices(id, now))),
		rundir.WriteJSON(s.Run, rundir.Desired, desired{settings, s.publicServer(settings), trust, id.UserCA().Name, id.Admin.Group}),
		rundir.WriteJSON(s.Run, rundir.Inventory, append(keys, leaves...)),
		rundir.WriteJSON(s.Run, rundir.Rotations, rotations),
		rundir.WriteJSON(s.Run, rundir.StateFile, state),
	); err != nil {
		return err
	}
	s.rotating.Store(len(rotations) > 0)
	if id.Generation != s.issuedFor {
		s.issuedFor = id.Generation
		s.issued.Pull()
	}
	return nil
}

// writeLeaves writes the certificates and the kubeconfigs, and lists them.
func (s *Sidecar) writeLeaves(id *identity.Identity, settings cluster.Settings, now time.Time) (inventory []status.Credential, err error) {
	var admin pki.Leaf
	renewAll := s.renewalIsAsked(id)
	for _, certificate := range s.certificates(id, settings) {
		leaf, err := s.ensure(certificate, renewAll, now)
		if err != nil {
			return nil, err
		}
		kind := status.KindCertificate
		if certificate.file == rundir.Admin || certificate.file == rundir.CommandLine {
			kind = status.KindKubeconfig
		}
		if inventory = append(inventory, describe(certificate.name, kind, leaf)); certificate.file == rundir.Admin {
			admin = leaf
		}
	}

	adminConfig, adminErr := kubeconfig.Embedded("nacelle-"+id.ID[:min(6, len(id.ID))], s.publicServer(settings), id.ClusterCAs.BundleWithIssuers(), admin)
	// Relative names keep working where the directory is mounted under another path.
	localConfig, localErr := kubeconfig.Referring(s.LocalServer, string(rundir.ClusterCAs), string(rundir.CommandLine))
	if err := errors.Join(adminErr, localErr); err != nil {
		return nil, err
	}
	if old, _ := os.ReadFile(s.AdminKubeconfig); !bytes.Equal(old, adminConfig) {
		defer s.toPublish.Pull()
	}
	return inventory, errors.Join(s.Run.Write(rundir.LocalKubeconfig, localConfig), atomicfile.Write(s.AdminKubeconfig, adminConfig, 0o600))
}

func describe(name, kind string, leaf pki.Leaf) status.Credential {
	return status.Credential{Name: name, Kind: kind, Created: leaf.Issued(), Expires: leaf.Cert.NotAfter}
}

// renewalIsAsked holds for one round, since the round then lists the rotation.
func (s *Sidecar) renewalIsAsked(id *identity.Identity) bool {
	asked := id.Rotation(identity.Certs)
	if asked == nil {
		return false
	}
	listed, _ := rundir.ReadJSON[[]status.Rotation](s.Run, rundir.Rotations)
	return !slices.ContainsFunc(listed, func(r status.Rotation) bool { return r.ID == asked.ID })
}

func (s *Sidecar) ensure(certificate certificate, renew bool, now time.Time) (pki.Leaf, error) {
	ca, err := certificate.issuer.CA()
	if err != nil {
		return pki.Leaf{}, err
	}
	certificate.spec.Lifetime = s.CertLifetime
	data, _ := s.Run.Read(certificate.file)
	if old, err := pki.ParseLeaf(data); err == nil && !renew && old.Current(ca, certificate.spec, now) {
		return old, nil
	}
	leaf, err := ca.Issue(certificate.spec, now)
	if err != nil {
		return pki.Leaf{}, err
	}
	logging.Log().V(1).Info("Issued a certificate", "name", certificate.name, "expires", leaf.Cert.NotAfter)
	return leaf, s.Run.Write(certificate.file, leaf.PEM())
}
