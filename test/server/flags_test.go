package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const clusterInfoPath = "/api/v1/namespaces/kube-public/configmaps/cluster-info"

// passed returns the arguments that pass each name=value to upstream through a setting such as "apiserver-arg".
func passed(setting string, flags ...string) (args []string) {
	for _, flag := range flags {
		args = append(args, "--"+setting+"="+flag)
	}
	return args
}

func getRaw(t *testing.T, client kubernetes.Interface, path string) string {
	t.Helper()
	body, err := client.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", "text/plain, */*").DoRaw(t.Context())
	must(t, err)
	return string(body)
}

// startAuthorizer serves a webhook that lets the user "guest" read ConfigMaps and has no opinion on anything else.
// It returns the path of the webhook's kubeconfig.
func startAuthorizer(t *testing.T, s *localserver.Server) string {
	t.Helper()
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review authorizationv1.SubjectAccessReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		asked := review.Spec.ResourceAttributes
		review.Status.Allowed = review.Spec.User == "guest" && asked != nil && asked.Resource == "configmaps"
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // fails only if the server has gone
	}))
	t.Cleanup(webhook.Close)
	return s.WriteFile(t, "webhook.kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: webhook,
  clusters: [{name: webhook, cluster: {server: %q}}], contexts: [{name: webhook, context: {cluster: webhook}}]}`, webhook.URL))
}

// wantWebhookAsked checks that both the webhook of startAuthorizer and RBAC take part in authorization.
func wantWebhookAsked(t *testing.T, s *localserver.Server) {
	t.Helper()
	cfg := s.Config(t)
	cfg.Impersonate.UserName = "guest"
	guest := localserver.Client(t, cfg).CoreV1()
	_, err := guest.ConfigMaps("default").List(t.Context(), list)
	must(t, err)
	_, err = guest.Secrets("default").List(t.Context(), list)
	wantForbidden(t, err, "guest")
}

func TestAuthorizationWebhook(t *testing.T) {
	t.Parallel()
	s := localserver.New(t)
	kubeconfig := startAuthorizer(t, s)
	t.Run("by mode", func(t *testing.T) {
		s.Args = passed("apiserver-arg", "authorization-mode=Node,RBAC,Webhook", "authorization-webhook-version=v1",
			"authorization-webhook-config-file="+kubeconfig)
		s.Start(t)
		defer s.Stop(t)
		wantWebhookAsked(t, s)
		awaitStatus(t, s, "no warning about a webhook that is asked last", func(status string) bool {
			return !strings.Contains(status, "webhook")
		})
	})

	webhook := fmt.Sprintf(`{type: Webhook, name: ours, webhook: {timeout: 30s, subjectAccessReviewVersion: v1, failurePolicy: NoOpinion,
  connectionInfo: {type: KubeConfigFile, kubeConfigFile: %q}}}`, kubeconfig)
	configWith := func(authorizers string) []string {
		content := "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthorizationConfiguration\nauthorizers: [" + authorizers + "]"
		return passed("apiserver-arg", "authorization-config="+s.WriteFile(t, "authorization.yaml", content))
	}
	t.Run("by a file", func(t *testing.T) {
		s.Args = configWith(webhook + ", {type: Node, name: node}, {type: RBAC, name: rbac}")
		s.Start(t)
		defer s.Stop(t)
		wantWebhookAsked(t, s)
		const warning = "authorization-config: a webhook comes before Node or RBAC"
		awaitStatus(t, s, "a warning", says(warning))
		wantText(t, s.Log(t), warning)
	})
	t.Run("a file without Node", func(t *testing.T) {
		wantStartRefused(t, s, configWith(webhook+", {type: RBAC, name: rbac}"), "authorization-config", "keep both Node and RBAC")
	})
}

// TestLimitedAnonymousAccess checks that Nacelle reports an authentication config that keeps workers from joining.
func TestLimitedAnonymousAccess(t *testing.T) {
	t.Parallel()
	s := localserver.New(t)
	allowing := func(path string) []string {
		content := "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthenticationConfiguration\n" +
			"anonymous: {enabled: true, conditions: [{path: " + path + "}]}"
		return []string{"--endpoint=cp.test", "--apiserver-arg=authentication-config=" + s.WriteFile(t, "authentication.yaml", content)}
	}
	s.Args = allowing("/readyz")
	s.Start(t)
	wantText(t, s.Log(t), "no worker can join", clusterInfoPath)
	status := s.Nacelle(t, "status")
	want.Equal(t, status.ExitCode, 1)
	wantText(t, status.Stderr, "joining is unhealthy", "- path: "+clusterInfoPath)
	wantRefusal(t, s.Nacelle(t, "token", "create"), "workers can't join", "- path: "+clusterInfoPath)
	want.Equal(t, len(decode[[]tokenInfo](t, s.Nacelle(t, "token", "list", "-o", "json").OK(t))), 0)
	bare := s.Nacelle(t, "token", "create", "--print=token")
	bare.OK(t)
	wantText(t, bare.Stderr, "workers can't join")
	s.Stop(t)

	s.Args = allowing(clusterInfoPath) // as the message advises
	s.Start(t)
	awaitStatus(t, s, "no warning", func(status string) bool { return !strings.Contains(status, "anonymous") })
	token := tokenPattern.FindString(s.Nacelle(t, "token", "create").OK(t))
	wantText(t, getRaw(t, s.WithToken(t, ""), clusterInfoPath), "jws-kubeconfig-"+token[:6])
}

func TestUpstreamFlagsTakeEffect(t *testing.T) {
	t.Parallel()
	s := localserver.New(t)
	profile := s.WriteFile(t, "scheduler.yaml", `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [{schedulerName: default-scheduler, plugins: {score: {disabled: [{name: ImageLocality}]}}}]`)
	s.Args = []string{
		"--apiserver-arg=event-ttl=17m", "--apiserver-arg=feature-gates=APIResponseCompression=false",
		"--controller-manager-arg=kube-api-content-type=application/json",
		"--controller-manager-arg=feature-gates=APIResponseCompression=false",
		"--scheduler-arg=config=" + profile, "--scheduler-arg=feature-gates=OpenAPIEnums=false",
		"--etcd-arg=max-concurrent-streams=8", "--etcd-arg=election-timeout=5000",
	}
	s.Start(t)
	admin := s.Admin(t)
	createNode(t, admin, "node-a")
	wantDeploymentScheduled(t, admin, "web")

	t.Run("flagz", func(t *testing.T) {
		flags := flagz(t, admin)
		want.Equal(t, flags["event-ttl"], "17m0s")
		want.Equal(t, flags["authorization-mode"], "[Node,RBAC]")
		want.Equal(t, flags["bind-address"]+":"+flags["secure-port"], s.Address)
	})
	t.Run("feature gates of several components", func(t *testing.T) {
		metrics := getRaw(t, admin, "/metrics")
		for _, gate := range []string{"APIResponseCompression", "OpenAPIEnums"} {
			if !strings.Contains(metrics, `kubernetes_feature_enabled{name="`+gate+`",stage="BETA"} 0`) {
				t.Errorf("%s is not off", gate)
			}
		}
	})
	t.Run("componentstatuses", func(t *testing.T) {
		statuses, err := admin.CoreV1().ComponentStatuses().List(t.Context(), list) //nolint:staticcheck // users still ask for them
		must(t, err)
		healthy := map[string]corev1.ConditionStatus{}
		for _, status := range statuses.Items {
			healthy[status.Name] = status.Conditions[0].Status
		}
		want.Equal(t, healthy, map[string]corev1.ConditionStatus{"controller-manager": "True", "scheduler": "True", "etcd-0": "True"})
		wantText(t, s.Run(t, "kubectl", "--kubeconfig", s.Kubeconfig(), "get", "cs", "scheduler").OK(t), "STATUS", "Healthy")
		_, err = s.WithToken(t, "").CoreV1().ComponentStatuses().List(t.Context(), list) //nolint:staticcheck // as above
		wantForbidden(t, err, "system:anonymous")
	})
}

// flagz returns the API server's flags as it reports them.
func flagz(t *testing.T, client kubernetes.Interface) map[string]string {
	t.Helper()
	body, err := client.Discovery().RESTClient().Get().AbsPath("/flagz").
		SetHeader("Accept", "application/json;v=v1beta1;g=config.k8s.io;as=Flagz").DoRaw(t.Context())
	must(t, err)
	return decode[struct{ Flags map[string]string }](t, string(body)).Flags
}

func TestReservedFlagsAcceptNacellesOwnValues(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t, "--endpoint=cp.test")
	reported := flagz(t, s.Admin(t))
	s.Stop(t)

	for _, name := range documentedAsRefused(t, "apiserver-arg") {
		// etcd's port changes at each start.
		if value := strings.Trim(reported[name], "[]"); name != "etcd-servers" && value != "" {
			s.Args = append(s.Args, passed("apiserver-arg", name+"="+value)...)
		}
	}
	wantText(t, strings.Join(s.Args, " "), "secure-port=", "anonymous-auth=true", "client-ca-file=/")
	s.Args = append(s.Args, passed("controller-manager-arg", "cluster-cidr=10.244.0.0/16",
		"leader-elect=false", "use-service-account-credentials")...)
	s.Args = append(s.Args, "--scheduler-arg=profiling=false", "--etcd-arg=client-cert-auth=true",
		"--apiserver-arg=authorization-mode=Node,RBAC")
	s.Start(t)
	awaitStatus(t, s, "health", says("healthy"))
}

// TestArgumentsOfTheReleaseStillStart checks that upstream flags which the last release accepted still start a server.
func TestArgumentsOfTheReleaseStillStart(t *testing.T) {
	t.Parallel()
	s := localserver.New(t)
	tokens := s.WriteFile(t, "tokens.csv", "\ufefffirst,ann,1,system:masters\r\n")
	s.Args = slices.Concat(
		passed("apiserver-arg", "enable-priority-and-fairness=false", "runtime-config=flowcontrol.apiserver.k8s.io/v1=false",
			"peer-advertise-port=7443", "audit-log-batch-max-size=0", "feature-gates=OpenAPIEnums=true", "token-auth-file="+tokens),
		passed("controller-manager-arg", "pvclaimbinder-sync-period=500ms", "enable-garbage-collector=false"),
		passed("scheduler-arg", "feature-gates=OpenAPIEnums=false", "profiling=false"),
		passed("etcd-arg", "max-concurrent-streams=4"),
	)
	s.Start(t)
	wantText(t, s.Log(t), "peer-advertise-port: it is ignored", "max-concurrent-streams: it is ignored",
		"use --apiserver-arg profiling=false",
		"another component sets it to false for the whole process")
	byToken := s.WithToken(t, "first")
	wantText(t, getRaw(t, byToken, "/metrics"), `kubernetes_feature_enabled{name="OpenAPIEnums",stage="BETA"} 0`)
	want.Equal(t, flagz(t, byToken)["token-auth-file"], tokens)
}

// documentedAsRefused returns the flags that the reference lists as refused for a setting.
func documentedAsRefused(t *testing.T, setting string) (names []string) {
	t.Helper()
	_, section, _ := strings.Cut(readFile(t, "../../docs/reference/upstream-flags.md"), "### `--"+setting+"`")
	section, _, _ = strings.Cut(section, "###")
	for _, row := range lines(section) {
		if cells := strings.Split(row, "|"); strings.HasPrefix(row, "| `") {
			for flag := range strings.SplitSeq(cells[1], ", ") {
				name, _, _ := strings.Cut(strings.Trim(flag, " `"), "`")
				names = append(names, name)
			}
		}
	}
	return names
}

func TestOldestEmulatedVersion(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t)
	current := decode[struct{ Minor string }](t, getRaw(t, s.Admin(t), "/version")).Minor
	s.Stop(t)
	minor, err := strconv.Atoi(current)
	must(t, err)
	oldest := strconv.Itoa(minor - 3)

	s = localserver.Start(t, "--apiserver-arg=emulated-version=1."+oldest)
	want.Equal(t, decode[struct{ EmulationMinor string }](t, getRaw(t, s.Admin(t), "/version")).EmulationMinor, oldest)
	createNode(t, s.Admin(t), "node-a")
	wantDeploymentScheduled(t, s.Admin(t), "web")
}
