package agent

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/certificate"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

// restartDue is made before a file that the kubelet reads only at start is changed, so that a crash can't lose the restart.
const restartDue = worker.StateDir + "/restart-due"

// followTrust moves the node to the CAs that the cluster publishes, until ctx ends. No pod notices.
func (a *agent) followTrust(ctx context.Context, changed lifecycle.Trigger) {
	for pause := time.Hour; changed.Wait(ctx, pause); {
		if a.trust.Load() == nil {
			continue
		}
		_ = lifecycle.Retry(ctx, "Moving the node to the cluster's CAs", 5*time.Second, func(ctx context.Context) error {
			return a.adopt(ctx, *a.trust.Load())
		})
		// During a rotation, a Node that is made anew must get its annotation back.
		if pause = 24 * time.Hour; len(a.trust.Load().Certificates()) > 1 {
			pause = 30 * time.Second
		}
	}
}

func (a *agent) adopt(ctx context.Context, trust cluster.Trust) error {
	if err := a.adoptCAs(trust); err != nil {
		return err
	}
	if err := a.adoptSigner(ctx, trust); err != nil {
		return err
	}
	if !a.ownsKubelet {
		if err := askForServingCertificate(); err != nil {
			return err
		}
	}
	if _, err := os.Stat(restartDue); err == nil {
		logging.Log().Info("Restarting the kubelet and kube-proxy for new certificates; pods keep running")
		if err := errors.Join(a.restartKubelet(ctx), a.kubeProxy.restart(ctx)); err != nil {
			return err
		}
		if err := os.Remove(restartDue); err != nil {
			return err
		}
	}
	return a.reportTrust(ctx, trust)
}

func markRestartDue() error { return atomicfile.Write(restartDue, nil, 0o600) }

func (a *agent) adoptCAs(trust cluster.Trust) error {
	if old, err := os.ReadFile(worker.CAFile); err != nil || string(old) == trust.CAs {
		return err
	}
	if err := errors.Join(markRestartDue(), worker.RememberCAs()); err != nil {
		return err
	}
	if !a.ownsKubelet {
		if err := giveCAsToKubeadm([]byte(trust.CAs)); err != nil {
			return err
		}
	}
	return atomicfile.Write(worker.CAFile, []byte(trust.CAs), 0o644)
}

// adoptSigner replaces each of the node's certificates that another CA signed.
// The kubelet would wait until they are about to expire.
func (a *agent) adoptSigner(ctx context.Context, trust cluster.Trust) error {
	dir := filepath.Dir(a.nodeCert)
	inKubeletsStore := func(name string) func(certPEM, keyPEM []byte) error {
		return func(certPEM, keyPEM []byte) error {
			store, err := certificate.NewFileStore(name, dir, dir, "", "")
			if err != nil {
				return err
			}
			_, err = store.Update(certPEM, keyPEM)
			return errors.Join(err, atomicfile.Sync(store.CurrentPath(), dir))
		}
	}
	inFile := func(path string) func(certPEM, keyPEM []byte) error {
		return func(certPEM, keyPEM []byte) error { return atomicfile.Write(path, append(certPEM, keyPEM...), 0o600) }
	}
	serving, storeServing := filepath.Join(dir, filepath.Base(ownServingCert)), inKubeletsStore("kubelet-server")
	if a.servesNameOnly.Load() {
		serving, storeServing = nameOnlyServingCert, inFile(nameOnlyServingCert)
	}
	for _, held := range []struct {
		path, signer string
		store        func(certPEM, keyPEM []byte) error
	}{
		{a.nodeCert, certificatesv1.KubeAPIServerClientKubeletSignerName, inKubeletsStore("kubelet-client")},
		{worker.AgentCert, certificatesv1.KubeAPIServerClientSignerName, inFile(worker.AgentCert)},
		{serving, certificatesv1.KubeletServingSignerName, storeServing},
	} {
		old, err := worker.ReadLeaf(held.path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && trust.Signed(old.Cert) {
			continue
		} else if err != nil {
			return err
		}
		leaf, err := a.request(ctx, sameAs(old.Cert, held.signer))
		if err != nil {
			return err
		}
		if !trust.Signed(leaf.Cert) {
			return errors.New("the cluster doesn't sign with its new CA yet")
		}
		if err := markRestartDue(); err != nil {
			return err
		}
		if err := held.store(leaf.CertPEM, leaf.KeyPEM); err != nil {
			return err
		}
	}
	return nil
}

func sameAs(cert *x509.Certificate, signer string) worker.CertificateRequest {
	request := worker.CertificateRequest{Signer: signer, User: cert.Subject.CommonName, DNSNames: cert.DNSNames, IPs: cert.IPAddresses}
	if len(cert.Subject.Organization) > 0 {
		request.Group = cert.Subject.Organization[0]
	}
	return request
}

// reportTrust writes as the node, which also shows that the node's new certificate works.
func (a *agent) reportTrust(ctx context.Context, trust cluster.Trust) error {
	client, err := worker.Client(a.Endpoint, a.nodeCert)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(corev1apply.Node(a.NodeName).WithAnnotations(map[string]string{cluster.TrustAnnotation: trust.Digest()}))
	if err != nil {
		return err
	}
	for {
		_, err = client.CoreV1().Nodes().Patch(ctx, a.NodeName, types.MergePatchType, patch, metav1.PatchOptions{})
		if !apierrors.IsNotFound(err) || *a.trust.Load() != trust || !lifecycle.Sleep(ctx, 2*time.Second) { // until the kubelet has registered
			return err
		}
	}
}
