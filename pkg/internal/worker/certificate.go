package worker

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/renewing"
)

const signingTimeout = 30 * time.Second

// CertificateRequest describes a certificate that a worker asks the cluster for.
type CertificateRequest struct {
	Signer, User, Group string
	// Either of these makes it a serving certificate.
	DNSNames []string
	IPs      []net.IP
}

// Send asks for the certificate with a new key, and waits for the answer.
func (r CertificateRequest) Send(ctx context.Context, client kubernetes.Interface) (pki.Leaf, error) {
	ctx, cancel := context.WithTimeout(ctx, signingTimeout)
	defer cancel()
	key, err := pki.NewKey()
	if err != nil {
		return pki.Leaf{}, err
	}
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: r.User, Organization: []string{r.Group}}}
	usage := certificatesv1.UsageClientAuth
	if len(r.DNSNames)+len(r.IPs) > 0 {
		template.DNSNames, template.IPAddresses, usage = r.DNSNames, r.IPs, certificatesv1.UsageServerAuth
	}
	der, csrErr := x509.CreateCertificateRequest(rand.Reader, template, key)
	keyPEM, keyErr := pki.EncodeKey(key)
	if err := errors.Join(csrErr, keyErr); err != nil {
		return pki.Leaf{}, err
	}
	csr, err := client.CertificatesV1().CertificateSigningRequests().Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "nacelle-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: r.Signer,
			Request:    pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateRequestBlockType, Bytes: der}),
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, usage},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return pki.Leaf{}, fmt.Errorf("requesting a certificate: %w", err)
	}
	certPEM, err := awaitCertificate(ctx, client, csr.Name)
	if err != nil {
		return pki.Leaf{}, err
	}
	return pki.ParseLeaf(slices.Concat(certPEM, keyPEM))
}

// awaitCertificate polls where client-go would watch, which hides why a request was denied among its own words.
func awaitCertificate(ctx context.Context, client kubernetes.Interface, name string) (certPEM []byte, err error) {
	err = wait.PollUntilContextCancel(ctx, 200*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		csr, err := client.CertificatesV1().CertificateSigningRequests().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		for _, condition := range csr.Status.Conditions {
			if condition.Type != certificatesv1.CertificateApproved {
				return false, fmt.Errorf("the cluster refused the certificate: %s", condition.Message)
			}
		}
		certPEM = csr.Status.Certificate
		return len(certPEM) > 0, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("certificate request %s got no answer in %s; check `nacelle status` on the server", name, signingTimeout)
	}
	return certPEM, err
}

// ReadLeaf reads a file that holds a certificate and its key.
func ReadLeaf(path string) (pki.Leaf, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return pki.Leaf{}, err
	}
	return pki.ParseLeaf(data)
}

// Client returns a client that follows the renewals of leafFile, and the cluster's CAs.
func Client(endpoint cluster.Endpoint, leafFile string) (*kubernetes.Clientset, error) {
	cfg, err := renewing.Config(endpoint.URL(), "nacelle-agent", CAFile, leafFile)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(cfg)
}
