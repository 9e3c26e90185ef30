package operator

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func updateOf(plane *api.NacelleControlPlane) string {
	text := plane.Status.Image + " wants " + plane.Status.WantedImage
	if plane.Status.UpdatePending {
		text += ", pending"
	}
	return text
}

// publish does what a tenant's sidecar does once its pod runs. The operator then uses the kubeconfig at the tenant's endpoint.
func publish(v *planes.View, name string, kubeconfig []byte) {
	v.T.Helper()
	secret := v.Secret("ncp-" + name + "-kubeconfig")
	v.Merge(secret.Name, &corev1.Secret{}, fmt.Sprintf("stringData: {kubeconfig: %q}", kubeconfig))
}

// A tenant may run any image. Whatever that answers, the operator still writes a status, and one of a bounded size.
func testUntrustedReport(w *world, v *planes.View) {
	t := v.T
	var report atomic.Pointer[http.HandlerFunc]
	answer := func(code int, text string) {
		report.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			_, _ = io.WriteString(w, text)
		})))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/version", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintf(out, `{"gitVersion": %q}`, w.version) })
	mux.HandleFunc("/nacelle/v1/status", func(w http.ResponseWriter, r *http.Request) { (*report.Load())(w, r) })
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)

	long := strings.Repeat(`é\u001b[2J\n`, 500)
	var nodes, warnings []string
	for i := range 100 {
		nodes = append(nodes, fmt.Sprintf(`{"name": "%s", "kubeletVersion": "%d%[1]s"}`, long, i))
		warnings = append(warnings, fmt.Sprintf(`"%d %s"`, i, long))
	}
	answer(http.StatusOK, fmt.Sprintf(`{"version": "%s", "components": [{"name": "%[1]s", "reason": "%[1]s"}],
		"storage": {"usedBytes": -1, "quotaBytes": 9223372036854775807, "volumeBytes": 1, "volumeFreeBytes": -9223372036854775808},
		"snapshots": {"disk": {"last": {"time": "9999-12-31T23:59:59-23:00"}}, "verification": {"last": "0000-01-01T00:00:00+23:00"}},
		"nodes": [%s], "warnings": [%s]}`, long, strings.Join(nodes, ","), strings.Join(warnings, ",")))
	w.serve(v)
	v.Set("acme", "type: Hosted, version: %s, hosted: {endpoint: '%s'}", w.version, server.Listener.Addr())
	v.Expect("acme", api.Healthy, api.ReasonPodNotReady, "can't be scheduled")
	publish(v, "acme", encoded(v, w.editedKubeconfig(v, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	})))

	plane := v.Expect("acme", api.Healthy, api.ReasonUnhealthy)
	want.NoError(t, planes.Has(plane, api.Available, api.Available))
	stored := plane.Status.Server
	want.Equal(t, []int{int(stored.Nodes.Total), len(stored.Nodes.Items), len(stored.Nodes.Versions), len(stored.Warnings)},
		[]int{100, 20, 10, 10})
	want.Equal(t, stored.Backups, api.BackupsStatus{})
	text, err := json.Marshal(plane.Status)
	want.NoError(t, err)
	if len(text) > 20<<10 || strings.Contains(string(text), `\u001b`) || strings.Contains(string(text), `\n`) {
		t.Errorf("the status is too long, or has a control character: %s", text)
	}
	v.ExpectEvents("acme", "Normal PodNotReady", "Normal Available", "Warning Unhealthy")

	expectNoReport := func(cause string) {
		t.Helper()
		plane := v.Expect("acme", api.Healthy, api.ReasonNoReport, cause)
		want.NoError(t, planes.Has(plane, api.Available, api.Available))
		want.Equal(t, plane.Status.Server, stored)
		want.Equal(t, strings.Contains(plane.Status.Message, cause), true)
	}
	answer(http.StatusForbidden, "no")
	expectNoReport("HTTP status 403")
	report.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, long)
		}
	})))
	expectNoReport("longer than 4096 KiB")
	report.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})))
	expectNoReport("no answer in time")

	answer(http.StatusOK, `{"healthy": true, "version": "v1", "components": [{"name": "etcd", "healthy": true}]}`)
	want.Equal(t, v.Holds("acme", api.Healthy).Status.Server, api.ServerStatus{Version: "v1"})
	v.ExpectEvents("acme", "Warning NoReport", "Normal Healthy")
}
