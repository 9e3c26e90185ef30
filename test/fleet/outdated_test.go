package fleet

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	sample "github.com/nacelle-k8s/nacelle/test/samplefleet"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestWithoutARunningOperatorNothingIsHealthy(t *testing.T) {
	t.Parallel()
	m := newManagement(t, sample.Planes, sample.Rollouts)
	m.Add(sample.Hosted("default", "acme"))
	addLease := func(namespace string, renewed time.Time) {
		m.AddNamespace(namespace)
		_, err := m.CoordinationV1().Leases(namespace).Create(t.Context(), &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: "nacelle-operator"},
			Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: renewed}},
		}, metav1.CreateOptions{})
		want.NoError(t, err)
	}
	watch := m.start(t, "--watch")
	watch.await(`acme +Hosted +Healthy`)

	addLease("stopped", time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC))
	watch.await(`acme +Hosted +Unknown .* no operator is running: ` +
		`the Lease stopped/nacelle-operator was last renewed at 2020-01-02T03:04:05Z`)
	refuses(t, m.fleet(t, ""), "1 Unknown")

	addLease("running", time.Now().Add(time.Hour)) // so that it needs no renewal, however slow the test is
	watch.await(`acme +Hosted +Healthy`)
	m.fleet(t, "").OK(t)
	watch.interrupt()
}

func TestALoginThatWaitsOrFailsIsReported(t *testing.T) {
	t.Parallel()
	m := newManagement(t, sample.Planes, sample.Rollouts)
	m.Add(sample.Hosted("default", "acme"))
	// The token has always just expired, so the plugin runs for every request. It does what the file named mode says.
	plugin := fmt.Sprintf(`while [ "$(cat mode)" = wait ]; do sleep 0.1; done; [ "$(cat mode)" = work ] && echo '{"kind": "ExecCredential",
		"apiVersion": "client.authentication.k8s.io/v1", "status": {"token": %q, "expirationTimestamp": "2020-01-01T00:00:00Z"}}'`,
		m.viewerToken(t, "default"))
	kubeconfig := m.kubeconfig(t, "plugin", func(config *clientcmdapi.Config) {
		config.AuthInfos["m"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command: "sh", Args: []string{"-c", strings.ReplaceAll(plugin, "cat mode", "cat '"+m.user.Path("mode")+"'")},
		}}
	})
	setMode := func(mode string) {
		want.NoError(t, os.Rename(m.user.WriteFile(t, "next-mode", mode), m.user.Path("mode")))
	}
	setMode("fail")
	refuses(t, m.fleet(t, "--kubeconfig "+kubeconfig), "can't log in to the cluster")

	setMode("work")
	watch := m.start(t, "--watch -o json --kubeconfig "+kubeconfig)
	watch.await(`\{"healthy":true`)
	setMode("wait")
	watch.await(`\{"healthy":false,"stale":true`)
	setMode("work")
	watch.await(`\{"healthy":true`)
	watch.interrupt()
}
