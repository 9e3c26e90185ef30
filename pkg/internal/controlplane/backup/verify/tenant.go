package verify

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup/restore"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
)

const (
	// credentialLifetime is that of the certificate with which a Job calls its tenant. It outlasts the Job's deadline.
	credentialLifetime = 2 * time.Hour
	// reachTimeout is how long a Job tries to reach its tenant. A NetworkPolicy may admit a new pod only after a while.
	reachTimeout = time.Minute
)

// Tenant is a running tenant, as a pod beside it sees it that has its identity.
type Tenant struct {
	Identity *identity.Identity
	// API is the address of the tenant's Service.
	API cluster.Endpoint
}

// client returns a client for the server at an address. Like the commands in the tenant's own pods, it bypasses RBAC.
func (t Tenant) client(address cluster.Endpoint) (kubernetes.Interface, error) {
	ca, err := t.Identity.ClusterCAs.Active().CA()
	if err != nil {
		return nil, err
	}
	spec := pki.Spec{User: "nacelle:cli", Groups: []string{user.SystemPrivilegedGroup}, Lifetime: credentialLifetime}
	leaf, err := ca.Issue(spec, time.Now())
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(&rest.Config{
		Host: address.URL(), Timeout: 90 * time.Second, Proxy: noProxy,
		TLSClientConfig: rest.TLSClientConfig{
			// Every server's certificate has this address, and it selects none of the user's own certificates by SNI.
			ServerName: "127.0.0.1",
			CAData:     t.Identity.ClusterCAs.Bundle(), CertData: leaf.CertPEM, KeyData: leaf.KeyPEM,
		},
	})
}

// noProxy ignores HTTPS_PROXY, which the tenant's server may have for S3.
func noProxy(*http.Request) (*url.URL, error) { return nil, nil }

// connect waits until the tenant answers, and returns a client and the tenant's status.
func (t Tenant) connect(ctx context.Context) (client kubernetes.Interface, report status.Report, err error) {
	client, err = t.client(t.API)
	if err != nil {
		return nil, report, err
	}
	_ = wait.PollUntilContextTimeout(ctx, time.Second, reachTimeout, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
		defer cancel()
		report, err = status.Fetch(ctx, client)
		return err == nil, nil
	})
	if err != nil {
		return nil, report, fmt.Errorf("can't reach the tenant at %s: %w", t.API, err)
	}
	return client, report, nil
}

// OnTenant rehearses on the data that a running tenant has now. Its server may be of any release.
func (r Rehearsal) OnTenant(ctx context.Context, tenant Tenant) (Outcome, error) {
	client, report, err := tenant.connect(ctx)
	if err != nil {
		return Outcome{}, err
	}
	versions := cluster.Versions{
		NacelleVersion: report.Version, KubernetesVersion: report.ServedVersion.ServedBy(report.KubernetesVersion),
	}
	if versions.KubernetesVersion != report.KubernetesVersion {
		versions.EmbeddedVersion = report.KubernetesVersion
	}
	id, network := tenant.Identity, r.Server.Cluster.WithDefaults()
	from := source{Header: backup.Header{
		Identity: id, Manifest: backup.Manifest{Versions: versions}, Settings: cluster.Settings{Network: network},
	}}
	from.restore = func(job restore.Job) error {
		versions.Chosen = max(versions.Minor(), cluster.OldestMinor)
		manifest := datadir.Manifest{Versions: versions, IdentityID: id.ID, Epoch: id.Recovery.Epoch, Network: network}
		return restoreDatabase(ctx, client, job, manifest)
	}
	if r.To > versions.Minor() {
		live, err := upgradecheck.Fetch(ctx, client)
		if err != nil {
			return Outcome{}, fmt.Errorf("asking the tenant for its upgrade check: %w", err)
		}
		from.live = &live
	}
	return r.run(ctx, from)
}

// restoreDatabase downloads a server's database into an empty data directory.
func restoreDatabase(ctx context.Context, client kubernetes.Interface, job restore.Job, manifest datadir.Manifest) error {
	content, size, err := backup.DatabaseDownloader(client)(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	contents := backup.Contents{Database: content, DatabaseSize: size}
	database := restore.Database{Manifest: manifest, TakenAt: time.Now(), Size: size + sha256.Size, Write: contents.WriteDatabase}
	if err := job.Stage(ctx, database, cluster.ReplicaHost{}, func() error { return nil }); err != nil {
		return err
	}
	_, err = job.Dir.CommitRestore()
	return err
}

// unknownToACopy returns those of a running server's findings that are not in its data: a lack of room on its volume, and the calls
// of removed APIs if it keeps no record of them. live may be nil.
func unknownToACopy(live *upgradecheck.Report) (unknown []upgradecheck.Finding) {
	if live == nil {
		return nil
	}
	for _, finding := range live.Findings {
		kind, _, _ := strings.Cut(finding.ID, "/")
		if upgradecheck.Kind(kind) == upgradecheck.Backup || upgradecheck.Kind(kind) == upgradecheck.API && finding.LastCall.IsZero() {
			unknown = append(unknown, finding)
		}
	}
	return unknown
}
