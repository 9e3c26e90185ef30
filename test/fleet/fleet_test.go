package fleet

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	sample "github.com/nacelle-k8s/nacelle/test/samplefleet"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestBadInput(t *testing.T) {
	t.Parallel()
	m := &management{user: localserver.NewSandbox(t)}
	m.user.WriteFile(t, "broken", "clusters: [")
	for args, refusal := range map[string]string{
		"":                    "found no kubeconfig with a current context in " + m.user.Path(".kube/config"),
		"--kubeconfig absent": "absent: no such file",
		"--kubeconfig broken": "reading the kubeconfig",
		"--context absent":    `the kubeconfig has no context "absent"`,
		"-l a=(":              `--selector: found "a=(", want a label selector`,
		"-n a,b":              `--namespace: found "a,b", want the name of one namespace`,
		"-o yaml":             "want one of text, json",
		"--web -o json":       "leave out --web or --output",
		"--web-port 8000":     "add --web",
		"acme":                "takes only flags",
	} {
		refuses(t, m.fleet(t, args), refusal)
	}
}

// The cluster gets one CRD after the other, as if an older operator were installed and then upgraded.
func TestFleet(t *testing.T) {
	t.Parallel()
	m := newManagement(t)
	for _, args := range []string{"-A", "--watch", "--web"} {
		refuses(t, m.fleet(t, args), "lacks the operator's CRDs\nName the management cluster")
	}
	m.Install(sample.Planes)
	refuses(t, m.fleet(t, ""), "there is no control plane in namespace default\nName another namespace with -n, or look in all with -A")
	result := m.fleet(t, "-A -o json")
	refuses(t, result, "there is no control plane in any namespace")
	want.Equal(t, result.Stdout, "{\n  \"healthy\": false,\n  \"controlPlanes\": []\n}\n")

	m.AddNamespace("good")
	acme, full := sample.Hosted("good", "acme"), sample.Hosted("good", "full")
	acme.Labels, full.Status.Server.Database.UsedBytes = map[string]string{"tier": "gold"}, 1900<<20
	host := sample.External("good", "host")
	host.Spec = api.ControlPlaneSpec{Type: api.Host, Host: &api.HostSpec{ClusterRole: "view"}}
	m.Add(acme, full, host)
	result = m.fleet(t, "-n good")
	want.Equal(t, result.OK(t), `NAME  TYPE    STATE    VERSION  NODES  FULLEST       BACKUP  MESSAGE
full  Hosted  Warning  v1.37.3  3/3    database 92%  2h ago  the database is 92% full (1.9 GiB of 2 GiB)
acme  Hosted  Healthy  v1.37.3  3/3    memory 25%    2h ago
host  Host    Healthy  v1.37.3  -      -             -
`)
	want.Equal(t, result.Stderr, "3 control planes: 1 Warning, 2 Healthy\n")

	web := m.start(t, "-A --web")
	address := web.address()
	awaitPage(t, address, "has no NacelleRollouts yet")
	m.Install(sample.Rollouts)
	m.Add(sample.Rollout("good", "spring", api.RolloutHalted, "full got worse",
		api.RolloutTenant{Namespace: "good", Name: "full", Phase: api.TenantWentBack},
		api.RolloutTenant{Namespace: "good", Name: "other"}))
	awaitPage(t, address, "full got worse")
	web.interrupt()
	want.Equal(t, m.fleet(t, "-A").Stderr,
		"Rollout good/spring is Halted, with 1 of 2 finished: full got worse\n3 control planes: 1 Warning, 2 Healthy\n")

	t.Run("selector", func(t *testing.T) {
		result := m.fleet(t, "-A -l tier=gold -o json")
		want.Equal(t, strings.Join(strings.Fields(result.OK(t)), ""), `{"healthy":true,"controlPlanes":[`+
			`{"namespace":"good","name":"acme","healthy":true,"state":"Healthy","version":"v1.37.3","findings":[]}]}`)
		want.Equal(t, result.Stderr, "1 control plane: 1 Healthy\n")
		refuses(t, m.fleet(t, "-A -l tier=lead"), "no control plane in any namespace matches the selector tier=lead")
	})
	t.Run("not healthy", func(t *testing.T) { testNotHealthy(t, m) })
	t.Run("kubeconfig", func(t *testing.T) { testKubeconfig(t, m) })
	t.Run("port", func(t *testing.T) {
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		want.NoError(t, err)
		args := fmt.Sprint("--web --web-port ", taken.Addr().(*net.TCPAddr).Port)
		refuses(t, m.fleet(t, args), "address already in use\nChoose another --web-port")
		want.NoError(t, taken.Close())
		want.Equal(t, strings.HasPrefix(m.start(t, args).address(), "http://"+taken.Addr().String()+"/"), true)
	})
}

func testNotHealthy(t *testing.T, m *management) {
	m.AddNamespace("bad")
	planes := map[string]*api.NacelleControlPlane{}
	for _, name := range []string{"down", "edited", "leaving", "paused", "stopped"} {
		planes[name] = sample.Hosted("bad", name)
		planes[name].Labels = map[string]string{"name": name}
	}
	sample.Set(planes["down"], api.Available, metav1.ConditionFalse, "Failed", "a\x1b]0;title\a\nb\u009b2J"+strings.Repeat("x", 9000))
	planes["down"].Status.Version, planes["down"].Status.WantedVersion = "v1\x1b[8m\tx", ""
	planes["leaving"].Finalizers = []string{"example.test/wait"}
	sample.Set(planes["paused"], api.Paused, metav1.ConditionTrue, "Paused", "")
	planes["stopped"].Spec.Replicas = new(int32(0))
	for _, plane := range planes {
		m.Add(plane)
	}
	m.Remove(planes["leaving"])
	edit := m.Custom.Patch(types.MergePatchType).Namespace("bad").Resource(sample.Planes).Name("edited")
	want.NoError(t, edit.Body([]byte(`{"spec": {"replicas": 1}}`)).Do(t.Context()).Error())

	result := m.fleet(t, "-n bad")
	refuses(t, result, "nacelle: not all are healthy; 5 control planes: 1 Unhealthy, 1 Unknown, 1 Deleting, 1 Paused, 1 Stopped\n")
	want.Equal(t, strings.ReplaceAll(result.Stdout, strings.Repeat("x", 132), ""),
		`NAME     TYPE    STATE      VERSION      NODES  FULLEST     BACKUP  MESSAGE
down     Hosted  Unhealthy  v1\x1b[8m x  ?/3    memory 25%  2h ago  a\x1b]0;title\a b\u009b2Jxx…
edited   Hosted  Unknown    v1.37.3      ?/3    memory 25%  2h ago  the operator has not reported on the latest change of the spec yet
leaving  Hosted  Deleting   v1.37.3      ?/3    memory 25%  2h ago  it is being deleted
paused   Hosted  Paused     v1.37.3      ?/3    memory 25%  2h ago  the operator neither applies the spec nor checks the health
stopped  Hosted  Stopped    v1.37.3      ?/3    memory 25%  2h ago  replicas is 0
`)
	result = m.fleet(t, "-A -l name=stopped -o json")
	refuses(t, result, "1 Stopped")
	want.Equal(t, strings.Contains(strings.Join(strings.Fields(result.Stdout), " "),
		`"findings": [ { "reason": "Stopped", "message": "replicas is 0" } ]`), true)
}

func testKubeconfig(t *testing.T, m *management) {
	credential := fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`,
		m.viewerToken(t, "good"))
	flag := "--kubeconfig " + m.kubeconfig(t, "several", func(config *clientcmdapi.Config) {
		config.AuthInfos["plugin"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command: "cat", Args: []string{m.user.WriteFile(t, "credential", credential)},
		}}
		config.AuthInfos["expired"] = &clientcmdapi.AuthInfo{Token: "expired"}
		config.Contexts["viewer"] = &clientcmdapi.Context{Cluster: "m", AuthInfo: "plugin", Namespace: "good"}
		config.Contexts["expired"] = &clientcmdapi.Context{Cluster: "m", AuthInfo: "expired"}
	})
	refuses(t, m.fleet(t, flag+" --context expired"), "rejects the kubeconfig's credential")

	flag += " --context viewer"
	localserver.Eventually(t, "the role to take effect", func() error {
		result := m.fleet(t, flag)
		if result.ExitCode != 0 || !strings.Contains(result.Stdout, "acme") ||
			!strings.HasPrefix(result.Stderr, "Can't read the rollouts: nacellerollouts.controlplane.cluster.x-k8s.io is forbidden") {
			return fmt.Errorf("got %+v", result)
		}
		return nil
	})
	refuses(t, m.fleet(t, flag+" -A"), "at the cluster scope\nAsk for that right, or name a namespace")
	awaitPage(t, m.start(t, flag+" --web").address()+"?open=plane/good/acme",
		"acme-worker-1", "read the rollouts: nacellerollouts", "read the Events: events is forbidden")
}

func TestWatch(t *testing.T) {
	t.Parallel()
	m := newManagement(t, sample.Planes, sample.Rollouts)
	watch, reports := m.start(t, "--watch"), m.start(t, "-w -o json")
	watch.await("Waiting: there is no control plane in namespace default")
	acme, quiet := sample.Hosted("default", "acme"), sample.Hosted("default", "quiet")
	m.Add(acme)
	watch.await(`(?s)NAME .*acme +Hosted +Healthy`)
	m.Add(quiet)
	watch.await(`quiet +Hosted +Healthy`)
	reports.await(`\{"healthy":true.*"quiet".*\n`)

	m.server.Stop(t)
	watch.await(`Lost the cluster after \d\d:\d\d:\d\d, and trying again: .+`)
	reports.await(`\{"healthy":false.*"quiet".*\n`)
	refuses(t, m.fleet(t, ""), "can't reach the cluster at https://"+m.server.Address)
	m.server.Start(t)
	watch.await("The cluster answers again")
	acme.Status.Server.Nodes.Ready = 1
	m.Report(acme)
	watch.await(`acme +Hosted +Warning .* 2 of 3 nodes not ready`)
	m.Add(sample.Rollout("default", "spring", api.RolloutWaiting, "the window is closed"))
	watch.await("Rollout default/spring is Waiting, with 0 of 0 finished: the window is closed")

	// A server that hangs closes no connection.
	m.server.Freeze(t)
	watch.await("Lost the cluster .* doesn't answer")
	m.server.Signal(t, syscall.SIGCONT)
	m.Remove(acme)
	watch.await(`acme +Hosted +Gone`)
	watch.interrupt()
	reports.interrupt()
	_, sinceTheStart, _ := strings.Cut(watch.output(), "Lost the cluster")
	want.Equal(t, strings.Contains(sinceTheStart, "quiet"), false)
}

func TestTwoHundredTenants(t *testing.T) {
	// The aim is 2 s on a quiet machine.
	const deadline = 20 * time.Second
	m := newManagement(t, sample.Planes, sample.Rollouts)
	m.Fill()
	timed := func(what string, work func()) {
		began := time.Now()
		work()
		took := time.Since(began).Round(time.Millisecond)
		t.Logf("%s took %s", what, took)
		if took > deadline {
			t.Errorf("want at most %s", deadline)
		}
	}

	var result localserver.Result
	timed("nacelle fleet", func() { result = m.fleet(t, "-A") })
	refuses(t, result, "200 control planes: 2 Unhealthy, 7 Warning, 1 Paused, 1 Stopped, 189 Healthy")
	lines := strings.Split(strings.TrimSpace(result.Stdout), "\n")
	want.Equal(t, len(lines), 201)
	guide, err := os.ReadFile("../../docs/guides/fleet.md")
	want.NoError(t, err)
	age := regexp.MustCompile(`\w+ ago`)
	start := strings.Join(lines[:6], "\n")
	if !strings.Contains(age.ReplaceAllString(string(guide), ""), age.ReplaceAllString(start, "")) {
		t.Errorf("the guide's example doesn't have:\n%s", start)
	}
	var report struct{ ControlPlanes []struct{ Name string } }
	want.NoError(t, json.Unmarshal([]byte(m.fleet(t, "-A -o json").Stdout), &report))
	want.Equal(t, len(report.ControlPlanes), 200)
	want.Equal(t, report.ControlPlanes[0].Name, "video-us")

	var address, page string
	timed("from the start of nacelle fleet --web to a page with Events", func() {
		address = m.start(t, "-A --web").address()
		awaitPage(t, address+"?open=plane/media/video-us", "BackupVerified")
	})
	timed("one more page", func() { page = awaitPage(t, address) })
	want.Equal(t, strings.Count(page, "<tbody"), 200)
	t.Logf("the page has %d KiB", len(page)>>10)
}
