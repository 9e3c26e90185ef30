//go:build lab

package replicas

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

// fromAfar runs a command with the admin's kubeconfig, which reaches any replica through the Service.
func (f *fixture) fromAfar(args ...string) lab.Result {
	return f.Host.Try(append(append([]string{f.Hosting.Binary}, args...), "--kubeconfig", f.KubeconfigPath)...)
}

// issueFromAfar saves a new kubeconfig of alice at path, and returns a client with it for each replica.
func (f *fixture) issueFromAfar(path string) (clients []*kubernetes.Clientset) {
	issued := f.fromAfar("kubeconfig", "--user", "alice")
	f.Must(rig.Printed(issued))
	f.Host.WriteFile(path, []byte(issued.Stdout), 0o600)
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(issued.Stdout))
	f.Must(err)
	config.ServerName, config.Dial = "kubernetes", f.Hosting.Worker.DialContext
	for ordinal := range 3 {
		config.Host = "https://" + f.Pod(ordinal).Status.PodIP + ":6443"
		client, err := kubernetes.NewForConfig(config)
		f.Must(err)
		clients = append(clients, client)
	}
	return clients
}

// checkTheAdminsWorkFromAfar needs three replicas with backups.allowRemote, and a worker that runs the WebPod named web.
func (f *fixture) checkTheAdminsWorkFromAfar() {
	f.T.Helper()
	f.checkRevocationReachesEveryReplica()
	f.Must(rig.Printed(f.fromAfar("snapshot", "save", "/root/afar.tar.gz"), "/root/afar.tar.gz"))
	f.Must(rig.Printed(f.Host.Shell("mkdir /root/afar && cd /root/afar && tar -xzf ../afar.tar.gz && sha256sum -c SHA256SUMS"),
		"etcd.snapshot: OK"))
	for _, path := range []string{"/nacelle/v1/database", "/nacelle/v1/move/database", "/nacelle/v1/move/commit"} {
		var code int
		body, _ := f.Client.RESTClient().Post().AbsPath(path).
			SetHeader("Impersonate-User", "nacelle:sidecar").SetHeader("Impersonate-Group", "system:masters").
			Do(f.Context()).StatusCode(&code).Raw()
		if code != http.StatusForbidden || !strings.Contains(string(body), "only for the control plane's own parts") {
			f.T.Errorf("%s answers the admin with %d: %.200s", path, code, body)
		}
	}

	f.Must(rig.Printed(f.fromAfar("rotate", "certs"), "The rotation of certs has ended"))
	if strings.Contains(f.Secret("identity", "identity.json"), `"rotations"`) {
		f.T.Error("the command returned while the rotation was running")
	}
}

func (f *fixture) checkRevocationReachesEveryReplica() {
	const kubeconfig = "/root/alice.kubeconfig"
	f.Kubectl("create", "clusterrolebinding", "alice", "--clusterrole=cluster-admin", "--user=alice")
	old := f.issueFromAfar(kubeconfig)
	watchEnded := make(chan struct{}, len(old))
	for _, client := range old {
		f.Eventually("alice's watch", func() error {
			watch, err := client.CoreV1().Secrets(metav1.NamespaceDefault).Watch(f.Context(), metav1.ListOptions{})
			if err == nil {
				go func() {
					for open := true; open; {
						_, open = <-watch.ResultChan()
					}
					watchEnded <- struct{}{}
				}()
			}
			return err
		})
	}
	session := f.Host.Start(f.KubectlCommand("--kubeconfig", kubeconfig, "exec", "web", "--", "sh", "-c", "echo inside; sleep 3600")...)
	f.Eventually("alice's exec", func() error { return rig.Contains(session.Output(), "inside") })
	if len(watchEnded) > 0 || session.Exited() {
		f.T.Fatal("alice's requests ended before the revocation")
	}

	f.Must(rig.Printed(f.fromAfar("kubeconfig", "revoke", "--user", "alice")))
	took := f.Eventually("alice's watches and exec to end", func() error {
		if len(watchEnded) < len(old) || !session.Exited() {
			return fmt.Errorf("%d watches have ended; the exec has: %t", len(watchEnded), session.Exited())
		}
		return nil
	})
	f.T.Logf("the revocation ended the open requests on all replicas after %s", took)
	for ordinal, client := range f.issueFromAfar(kubeconfig) {
		_, oldErr := old[ordinal].CoreV1().Secrets(metav1.NamespaceDefault).List(f.Context(), metav1.ListOptions{})
		_, newErr := client.CoreV1().Secrets(metav1.NamespaceDefault).List(f.Context(), metav1.ListOptions{})
		f.Must(errors.Join(newErr, rig.Contains(fmt.Sprint(oldErr), "this kubeconfig was revoked")))
	}
}
