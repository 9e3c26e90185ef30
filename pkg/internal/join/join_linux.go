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
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate"

	"github.com/nacelle-k8s/nacelle/pkg/internal/agent"
	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

const readyTimeout = 2 * time.Minute

type joining struct {
	Config
	progress io.Writer
	settings cluster.Settings
	runtime  worker.Runtime
	// discovered is nil if the machine already has a valid certificate.
	discovered *discovered
}

// Join makes this machine a node, and returns when it is Ready. With Foreground
// it runs the agent instead, until ctx ends. Nothing on the machine changes
// before the cluster has accepted it.
func Join(ctx context.Context, cfg Config, progress io.Writer) error {
	j := &joining{Config: cfg, progress: progress}
	if j.Endpoint.IsZero() {
		return errors.New("the endpoint is missing; `nacelle token create` on the server prints the whole line")
	}
	if err := errors.Join(j.Complete(), agent.CheckArgs(j.Config.Config)); err != nil {
		return err
	}
	if err := errors.Join(j.findCluster(ctx), j.preflight(ctx)); err != nil {
		return err
	}
	if j.discovered != nil {
		if err := j.bootstrap(ctx); err != nil {
			return err
		}
	} else {
		j.say("This machine has already joined as %s", j.NodeName)
	}
	if mirror := j.settings.ImageMirror; mirror != "" && j.runtime.SandboxImage != "" && !strings.HasPrefix(j.runtime.SandboxImage, mirror+"/") {
		j.say("Note: containerd pulls %s itself; to use the mirror %s, set sandbox_image in its config", j.runtime.SandboxImage, mirror)
	}
	if err := j.Save(); err != nil {
		return err
	}
	if j.Foreground {
		return agent.Run(ctx, j.Config.Config)
	}
	j.say("Installing %s and %s", installedBinary, unitName)
	if err := install(ctx, j.settings.Network); err != nil {
		return err
	}
	return j.awaitReady(ctx)
}

func (j *joining) say(format string, args ...any) { fmt.Fprintf(j.progress, format+"\n", args...) }

// findCluster needs neither token nor server on a machine that has joined, so
// that `join --foreground` can be what starts it at boot.
func (j *joining) findCluster(ctx context.Context) error {
	leaf, err := worker.ReadLeaf(worker.KubeletClientCert)
	if err == nil {
		if err := j.checkSameMembership(leaf.Cert); err != nil {
			return err
		}
		if j.settings, err = worker.LoadSettings(); err == nil && time.Now().Before(leaf.Cert.NotAfter) && !j.wasLeftBehind(leaf.Cert) {
			return j.checkNewEndpoint(ctx)
		}
	}
	if j.discovered, err = j.discover(ctx); err != nil {
		return err
	}
	j.settings = j.discovered.settings
	return nil
}

func (j *joining) checkSameMembership(own *x509.Certificate) error {
	known, err := worker.KnownCAs()
	if err != nil {
		return fmt.Errorf("this machine's state is damaged: %w\nRun `nacelle leave`, then join again", err)
	}
	if len(j.Pins) > 0 && !slices.ContainsFunc(known, func(pin string) bool { return slices.Contains(j.Pins, pin) }) {
		return errors.New("this machine has joined a cluster whose CA does not match --ca-hash\nCheck the hash. If the machine missed a rotation of the CA, or is to join another cluster, run `nacelle leave` first")
	}
	if name := strings.TrimPrefix(own.Subject.CommonName, cluster.NodeUserPrefix); name != j.NodeName {
		return fmt.Errorf("this machine has joined as %s, not %s\nSet --node-name %[1]s, or run `nacelle leave` first", name, j.NodeName)
	}
	return nil
}

// wasLeftBehind reports whether a rotation went on without this machine: the line
// names a newer CA that the machine knows, and no longer the one of its certificate.
func (j *joining) wasLeftBehind(own *x509.Certificate) bool {
	cas, _ := certutil.CertsFromFile(worker.CAFile)
	issuer := slices.IndexFunc(cas, func(ca *x509.Certificate) bool { return own.CheckSignatureFrom(ca) == nil })
	firstPinned := slices.IndexFunc(cas, func(ca *x509.Certificate) bool { return slices.Contains(j.Pins, pki.Pin(ca)) })
	return firstPinned > issuer
}

// checkNewEndpoint keeps a mistyped endpoint from cutting off a working node.
func (j *joining) checkNewEndpoint(ctx context.Context) error {
	if saved, err := worker.LoadConfig(); err != nil || saved.Endpoint == j.Endpoint {
		return nil //nolint:nilerr // no working endpoint would be lost
	}
	client, err := worker.Client(j.Endpoint, worker.KubeletClientCert)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := client.RESTClient().Get().AbsPath("/version").Do(ctx).Error(); err != nil {
		return explainConnection(j.Endpoint, err)
	}
	return nil
}

// bootstrap trades the token for the node's certificate. The token is not kept.
func (j *joining) bootstrap(ctx context.Context) error {
	leaf, err := worker.CertificateRequest{
		Signer: certificatesv1.KubeAPIServerClientKubeletSignerName, User: cluster.NodeUserPrefix + j.NodeName, Group: cluster.NodeGroup,
	}.Send(ctx, j.discovered.client)
	if err != nil {
		return err
	}
	j.say("The cluster at %s has accepted this machine as %s", j.Endpoint, j.NodeName)
	if err := os.MkdirAll(worker.PKIDir, 0o700); err != nil {
		return err
	}
	_ = worker.RememberCAs() // there are none at a first join
	if err := errors.Join(atomicfile.Write(worker.CAFile, j.discovered.caBundle, 0o644), worker.SaveSettings(j.settings)); err != nil {
		return err
	}
	// The certificate is what marks the machine as joined, so it comes last.
	store, err := certificate.NewFileStore("kubelet-client", worker.PKIDir, worker.PKIDir, "", "")
	if err != nil {
		return err
	}
	if _, err := store.Update(leaf.CertPEM, leaf.KeyPEM); err != nil {
		return err
	}
	return atomicfile.Sync(worker.KubeletClientCert, worker.PKIDir, worker.StateDir)
}

func (j *joining) awaitReady(ctx context.Context) error {
	client, err := worker.Client(j.Endpoint, worker.KubeletClientCert)
	if err != nil {
		return err
	}
	check := func(ctx context.Context) error {
		if err := agent.Health(ctx); err != nil {
			return err
		}
		node, err := client.CoreV1().Nodes().Get(ctx, j.NodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ready := cluster.ReadyCondition(node); ready.Status != corev1.ConditionTrue && j.settings.PodNetwork {
			return errors.New(ready.Message)
		}
		return nil
	}
	if err := awaitAgent(ctx, check); err != nil {
		return err
	}
	if j.settings.PodNetwork {
		j.say("Node %s is Ready", j.NodeName)
	} else {
		j.say("Node %s has joined, and is Ready once your CNI runs on it", j.NodeName)
	}
	return nil
}

func awaitAgent(ctx context.Context, check func(context.Context) error) error {
	var reason error
	if wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, readyTimeout, true, func(context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		reason = check(ctx)
		return reason == nil, nil
	}) != nil {
		return fmt.Errorf("the agent is installed, but the node is not ready: %w\nIt keeps trying; see `journalctl -u %s`", reason, unitName)
	}
	return nil
}
