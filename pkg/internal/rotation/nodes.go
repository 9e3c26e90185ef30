package rotation

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

const (
	mostNamedNodes = 100
	// joinTime is how long a machine that has got its certificate may take to register.
	joinTime = 2 * time.Minute
)

// Trust returns what nodes are to run with.
func Trust(id *identity.Identity) (cluster.Trust, error) {
	signer, err := id.ClusterCAs.Active().CA()
	if err != nil {
		return cluster.Trust{}, err
	}
	return cluster.Trust{CAs: string(id.ClusterCAs.Bundle()), Signer: pki.Pin(signer.Cert)}, nil
}

// nodeDigests returns what each node says that it runs with.
func (d Driver) nodeDigests(ctx context.Context) (map[string]string, error) {
	digests := map[string]string{}
	return digests, each(ctx, d.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List, "", func(node *metav1.PartialObjectMetadata) error {
		digests[node.Name] = node.Annotations[cluster.TrustAnnotation]
		return nil
	})
}

func (d Driver) nodes(ctx context.Context, id *identity.Identity, r identity.Rotation) (identity.Wait, error) {
	trust, err := Trust(id)
	if err != nil {
		return identity.Wait{}, err
	}
	digests, err := d.nodeDigests(ctx)
	var late []string
	for node, digest := range digests {
		isNew := digest == "" && r.Phase == identity.Drop // or it would have held up the phase before
		if digest != trust.Digest() && !isNew {
			late = append(late, node)
		}
	}
	return waitForNodes(r, late, map[identity.Phase]string{
		identity.Overlap: "to trust the new CA", identity.Sign: "to get certificates from the new CA", identity.Drop: "to drop the old CA",
	}[r.Phase]), err
}

// nodesAndOverlap names late nodes from the start, so that there is time to see to them.
func (d Driver) nodesAndOverlap(ctx context.Context, id *identity.Identity, r identity.Rotation) (identity.Wait, error) {
	if runsOutOfTime(id, r) {
		return identity.Wait{}, nil
	}
	nodes, err := d.nodes(ctx, id, r)
	wait, _ := overlap(ctx, id, r)
	if wait.For == "" || err != nil {
		return nodes, err
	}
	if nodes.For != "" {
		wait.For, wait.Nodes = wait.For+", and for "+nodes.For, nodes.Nodes
	}
	return wait, nil
}

// joiningNodes covers a machine that has just got a certificate from the old CA, and has no Node yet.
func (d Driver) joiningNodes(ctx context.Context, id *identity.Identity, r identity.Rotation) (identity.Wait, error) {
	trust, err := Trust(id)
	if err != nil {
		return identity.Wait{}, err
	}
	digests, err := d.nodeDigests(ctx)
	if err != nil {
		return identity.Wait{}, err
	}
	var joining []string
	err = each(ctx, d.Client.CertificatesV1().CertificateSigningRequests().List, "spec.signerName="+certificatesv1.KubeAPIServerClientKubeletSignerName,
		func(csr *certificatesv1.CertificateSigningRequest) error {
			issued, _ := pki.ParseCerts(csr.Status.Certificate)
			if len(issued) > 0 && time.Since(csr.CreationTimestamp.Time) < joinTime && !trust.Signed(issued[0]) && digests[nodeOf(issued[0])] != trust.Digest() {
				joining = append(joining, nodeOf(issued[0]))
			}
			return nil
		})
	return waitForNodes(r, joining, "to finish joining"), err
}

func nodeOf(cert *x509.Certificate) string {
	return strings.TrimPrefix(cert.Subject.CommonName, cluster.NodeUserPrefix)
}

func waitForNodes(r identity.Rotation, nodes []string, what string) identity.Wait {
	nodes = slices.DeleteFunc(nodes, func(node string) bool { return slices.Contains(r.SkipNodes, node) })
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	if len(nodes) == 0 {
		return identity.Wait{}
	}
	return identity.Wait{For: count(len(nodes), "node") + " " + what, Nodes: nodes[:min(len(nodes), mostNamedNodes)]}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
