package join

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/agent"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// joiner holds the state of one Join call.
type joiner struct {
	Config
	progress io.Writer
	settings cluster.Settings
	runtime  host.Runtime
	// discovered is nil if the machine already has a valid certificate.
	discovered *verifiedCluster
}

// Join makes this machine a node, and returns when it is Ready and Services work on it. With cfg.Foreground it installs
// nothing, and runs the agent until ctx ends. Before the cluster has accepted the machine, it writes only pendingKeyFile.
func Join(ctx context.Context, cfg Config, progress io.Writer) error {
	j := &joiner{Config: cfg, progress: progress}
	if j.Endpoint.IsZero() {
		return errors.New("the endpoint is missing; `nacelle token create` on the server prints the full command")
	}
	configErr := j.Complete()
	if err := errors.Join(configErr, agent.CheckArgs(j.Config.Config)); err != nil {
		return err
	}
	// Run the preflight checks even if the cluster wasn't found, so that the user sees all problems at once.
	clusterErr := j.findCluster(ctx)
	preflightErr := j.preflight(ctx)
	if err := errors.Join(clusterErr, preflightErr); err != nil {
		return err
	}
	if j.discovered != nil {
		if err := j.bootstrap(ctx); err != nil {
			return err
		}
	} else {
		j.printf("This machine has already joined as %s", j.NodeName)
	}
	j.notePauseImage(ctx)
	if err := j.Save(); err != nil {
		return err
	}
	if j.Foreground {
		return agent.Run(ctx, j.Config.Config)
	}
	j.printf("Installing %s and %s", host.InstalledBinary, host.AgentUnit)
	if err := install(ctx, j.settings.Network); err != nil {
		return err
	}
	return j.waitUntilReady(ctx)
}

// printf writes one line of progress.
func (j *joiner) printf(format string, args ...any) { fmt.Fprintf(j.progress, format+"\n", args...) }

// notePauseImage tells the user if containerd won't pull its pause image from the cluster's mirror.
func (j *joiner) notePauseImage(ctx context.Context) {
	mirror := j.settings.ImageMirror
	if mirror == "" {
		return
	}
	if image := j.runtime.PauseImage(ctx); image != "" && !strings.HasPrefix(image, mirror+"/") {
		j.printf("Note: containerd pulls %s itself; to use the mirror %s, set sandbox_image in its config "+
			"(pinned_images.sandbox in a config of version 3)", image, mirror)
	}
}

// findCluster sets j.settings, and j.discovered if the machine needs a new certificate. On a machine that has already
// joined it uses the saved state, and needs neither the token nor the server. That lets an init system run
// `nacelle join --foreground` at every boot.
func (j *joiner) findCluster(ctx context.Context) error {
	leaf, err := host.ReadLeaf(host.KubeletClientCert)
	if err == nil {
		if err := j.checkSameClusterAndName(leaf.Cert); err != nil {
			return err
		}
		j.settings, err = host.LoadSettings()
		if err == nil && time.Now().Before(leaf.Cert.NotAfter) && !j.missedRotation(leaf.Cert) {
			return j.checkNewEndpoint(ctx)
		}
	}
	j.discovered, err = j.discover(ctx)
	if err != nil {
		return err
	}
	j.settings = j.discovered.settings
	return nil
}

// checkSameClusterAndName refuses to join a machine again if it has joined another cluster, or under another name.
func (j *joiner) checkSameClusterAndName(nodeCert *x509.Certificate) error {
	known, err := host.KnownCAs()
	if err != nil {
		return fmt.Errorf("this machine's state is damaged: %w\nRun `nacelle leave`, then join again", err)
	}
	if len(j.Pins) > 0 && !slices.ContainsFunc(known, func(pin string) bool { return slices.Contains(j.Pins, pin) }) {
		return errors.New("this machine has joined a cluster whose CA does not match --ca-hash\n" +
			"Check the hash. If the machine missed a rotation of the CA, or is to join another cluster, run `nacelle leave` first")
	}
	if name := strings.TrimPrefix(nodeCert.Subject.CommonName, cluster.NodeUserPrefix); name != j.NodeName {
		return fmt.Errorf("this machine has joined as %s, not %s\nSet --node-name %[1]s, or run `nacelle leave` first", name, j.NodeName)
	}
	return nil
}

// missedRotation reports whether a CA rotation went on without this machine. That is so if --ca-hash names a newer CA
// that the machine trusts, but no longer the CA that signed nodeCert.
func (j *joiner) missedRotation(nodeCert *x509.Certificate) bool {
	cas, _ := certutil.CertsFromFile(host.CAFile)
	issuer := slices.IndexFunc(cas, func(ca *x509.Certificate) bool { return nodeCert.CheckSignatureFrom(ca) == nil })
	firstPinned := slices.IndexFunc(cas, func(ca *x509.Certificate) bool { return slices.Contains(j.Pins, pki.Pin(ca)) })
	return firstPinned > issuer
}

// checkNewEndpoint checks that the server answers at the endpoint, if that differs from the saved one. Otherwise a
// mistyped endpoint would disconnect a working node.
func (j *joiner) checkNewEndpoint(ctx context.Context) error {
	saved, err := host.LoadConfig()
	if err != nil || saved.Endpoint == j.Endpoint {
		return nil //nolint:nilerr // without a readable config file, there is no working endpoint to lose
	}
	client, err := host.Client(j.Endpoint, host.KubeletClientCert)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := client.RESTClient().Get().AbsPath("/version").Do(ctx).Error(); err != nil {
		return explainConnectionError(j.Endpoint, err)
	}
	return nil
}

// bootstrap uses the token to get the node's client certificate, and saves it with the cluster's CAs and settings. It
// doesn't save the token.
func (j *joiner) bootstrap(ctx context.Context) error {
	leaf, err := sendWithPendingKey(ctx, host.CertificateRequest{
		Signer: certificatesv1.KubeAPIServerClientKubeletSignerName,
		User:   cluster.NodeUserPrefix + j.NodeName,
		Group:  cluster.NodeGroup,
	}, j.discovered.client)
	if err != nil {
		return err
	}
	j.printf("The cluster at %s has accepted this machine as %s", j.Endpoint, j.NodeName)
	if err := os.MkdirAll(host.PKIDir, 0o700); err != nil {
		return err
	}
	_ = host.RememberCAs() // fails at the first join, when there are no CAs to remember
	if err := atomicfile.Write(host.CAFile, j.discovered.caBundle, 0o644); err != nil {
		return err
	}
	if err := host.SaveSettings(j.settings); err != nil {
		return err
	}
	// Write the certificate last, because its presence marks the machine as joined.
	store, err := certificate.NewFileStore("kubelet-client", host.PKIDir, host.PKIDir, "", "")
	if err != nil {
		return err
	}
	if _, err := store.Update(leaf.CertPEM, leaf.KeyPEM); err != nil {
		return err
	}
	if err := atomicfile.Sync(host.KubeletClientCert, host.PKIDir, host.StateDir); err != nil {
		return err
	}
	return os.Remove(pendingKeyFile)
}
