package server

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// TestTrimmedInformers checks that the informers in the process hold no bulk data, and that all their readers still work.
func TestTrimmedInformers(t *testing.T) {
	t.Parallel()
	s := localserver.New(t, "--tuning=true", "--dns=false")
	s.Env = append(s.Env, heapSampling)
	s.Start(t)
	admin := s.Admin(t)

	t.Run("policies read whole parameters", func(t *testing.T) { checkPolicyParameters(t, s) })
	t.Run("controllers that update from the cache erase nothing", func(t *testing.T) { checkUpdatesFromTheCache(t, s) })
	t.Run("a legacy token works from a Secret of any type", func(t *testing.T) { checkLegacyTokenSecrets(t, s) })
	t.Run("an expired bootstrap token is deleted", func(t *testing.T) {
		secrets := admin.CoreV1().Secrets("kube-system")
		_, err := secrets.Create(t.Context(), &corev1.Secret{
			ObjectMeta: named("bootstrap-token-abcdef"), Type: corev1.SecretTypeBootstrapToken,
			StringData: map[string]string{"token-id": "abcdef", "expiration": time.Now().Add(-time.Hour).Format(time.RFC3339)},
		}, create)
		must(t, err)
		eventually(t, "the Secret to go", func() error {
			_, err := secrets.Get(t.Context(), "bootstrap-token-abcdef", get)
			return unless(apierrors.IsNotFound(err), "got %v", err)
		})
	})
	t.Run("bulk data is counted and collected, but not held", func(t *testing.T) { checkBulkIsNotHeld(t, s) })
}

// policyReadingParameters refuses the ServiceAccounts whose names begin with NAME, with a message made of its parameter.
// It takes that name, the parameter's kind, and how the binding finds the parameter.
const policyReadingParameters = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  paramKind: {apiVersion: v1, kind: %[2]s}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts], resourceNames: [%[1]s]}]
  validations: [{expression: "false", messageExpression: "params.metadata.annotations.note + ' ' + string(params.data.value)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny], paramRef: {%[3]s, parameterNotFoundAction: Deny}}
`

func checkPolicyParameters(t *testing.T, s *localserver.Server) {
	admin := s.Admin(t)
	var manifests []string
	for _, kind := range []string{"ConfigMap", "Secret"} {
		name := strings.ToLower(kind)
		manifests = append(manifests, fmt.Sprintf(policyReadingParameters, name+"-by-name", kind, "name: parameter"),
			fmt.Sprintf(policyReadingParameters, name+"-by-label", kind, "selector: {matchLabels: {role: parameter}}"))
	}
	apply(t, s, strings.Join(manifests, "---"))
	for _, kind := range []string{"ConfigMap", "Secret"} {
		name := strings.ToLower(kind)
		awaitRefusal := func(text string) {
			for _, account := range []string{name + "-by-name", name + "-by-label"} {
				eventually(t, "the refusal of "+account, func() error {
					_, err := admin.CoreV1().ServiceAccounts("default").Create(t.Context(),
						&corev1.ServiceAccount{ObjectMeta: named(account)}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
					return unless(err != nil && strings.Contains(err.Error(), text), "got %v, want %q", err, text)
				})
			}
		}
		path := "/api/v1/namespaces/default/" + name + "s/parameter"
		for _, value := range []string{"b2xk", "bmV3"} { // valid in base64, so a policy sees the same text in both kinds
			must(t, admin.RESTClient().Patch(types.ApplyPatchType).AbsPath(path).Param("fieldManager", "test").Body(fmt.Appendf(nil,
				"{apiVersion: v1, kind: %s, metadata: {name: parameter, labels: {role: parameter}, annotations: {note: is}},"+
					" data: {value: %s}}", kind, value,
			)).Do(t.Context()).Error())
			awaitRefusal("is " + value)
		}
		must(t, admin.RESTClient().Delete().AbsPath(path).Do(t.Context()).Error())
		awaitRefusal("no params found")
	}
}

func checkUpdatesFromTheCache(t *testing.T, s *localserver.Server) {
	core := s.Admin(t).CoreV1()
	awaitConfigMap(t, s.Admin(t), "default", "kube-root-ca.crt")
	for _, test := range []struct{ namespace, name, key string }{
		{"default", "kube-root-ca.crt", "ca.crt"},
		{"kube-public", "cluster-info", "jws-kubeconfig-" + newToken(t, s)[:6]},
		{"kube-system", "extension-apiserver-authentication", "client-ca-file"},
	} {
		configMaps := core.ConfigMaps(test.namespace)
		before, err := configMaps.Get(t.Context(), test.name, get)
		must(t, err)
		patch := fmt.Sprintf(`{"metadata":{"annotations":{"note":"kept"}}, "binaryData":{"kept":"AQ=="}, "data":{%q:null}}`, test.key)
		if test.namespace == "kube-system" { // its controller reacts to a deletion, but not to an update
			must(t, configMaps.Delete(t.Context(), test.name, metav1.DeleteOptions{}))
		} else {
			before.BinaryData = map[string][]byte{"kept": {1}}
			metav1.SetMetaDataAnnotation(&before.ObjectMeta, "note", "kept")
			_, err = configMaps.Patch(t.Context(), test.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			must(t, err)
		}
		var after *corev1.ConfigMap
		eventually(t, test.name+" to be repaired", func() error {
			after, err = configMaps.Get(t.Context(), test.name, get)
			return unless(err == nil && after.Data[test.key] != "", "it has no %s: %v", test.key, err)
		})
		want.Equal(t, after.Data, before.Data)
		want.Equal(t, after.BinaryData, before.BinaryData)
		want.Equal(t, after.Annotations, before.Annotations)
	}
}

func checkLegacyTokenSecrets(t *testing.T, s *localserver.Server) {
	secrets := s.Admin(t).CoreV1().Secrets("default")
	secret, err := secrets.Create(t.Context(), &corev1.Secret{
		Type:       corev1.SecretTypeServiceAccountToken,
		ObjectMeta: metav1.ObjectMeta{Name: "legacy", Annotations: map[string]string{corev1.ServiceAccountNameKey: "default"}},
	}, create)
	must(t, err)
	eventually(t, "a token", func() error {
		secret, err = secrets.Get(t.Context(), "legacy", get)
		return unless(err == nil && len(secret.Data["token"]) > 0, "there is none: %v", err)
	})
	must(t, secrets.Delete(t.Context(), "legacy", metav1.DeleteOptions{}))
	_, err = secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: named("legacy"), Data: secret.Data}, create)
	must(t, err)
	newToken(t, s) // once this token works, the cache has seen the Secret above
	who, err := whoAmI(t, s.WithToken(t, string(secret.Data["token"])))
	must(t, err)
	want.Equal(t, who.Username, "system:serviceaccount:default:default")
}

func checkBulkIsNotHeld(t *testing.T, s *localserver.Server) {
	const count, size, path = 20, 200 << 10, "/apis/example.test/v1/namespaces/default/widgets"
	admin, bulk := s.Admin(t), strings.Repeat("x", size)
	core := admin.CoreV1()
	apply(t, s, widgets)
	owner, err := core.ConfigMaps("kube-system").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("owner")}, create)
	must(t, err)
	for i := range count {
		meta := metav1.ObjectMeta{
			Name: fmt.Sprint("bulk-", i), Labels: map[string]string{"bulk": "true"}, Annotations: map[string]string{"bulk": bulk},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}},
		}
		data := map[string]string{"token": bulk}
		_, err := core.Secrets("kube-system").Create(t.Context(), &corev1.Secret{ObjectMeta: meta, StringData: data}, create)
		must(t, err)
		_, err = core.ConfigMaps("kube-system").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: meta, Data: data}, create)
		must(t, err)
		eventually(t, "a widget", func() error {
			return admin.RESTClient().Post().AbsPath(path).Body(fmt.Appendf(nil,
				`{"apiVersion": "example.test/v1", "kind": "Widget", "metadata": {"name": %q, "annotations": {"bulk": %q}}}`,
				meta.Name, bulk,
			)).Do(t.Context()).Error()
		})
	}
	// After a restart the informers have filled from scratch, first from watches and then from lists.
	gates := []string{"WatchListClient=true"}
	if !hasMinor(t, "1.38") { // which locks the gate
		gates = append(gates, "WatchListClient=false")
	}
	for round, gate := range gates {
		s.Stop(t)
		s.Args = []string{"--tuning=true", "--dns=false", "--apiserver-arg=feature-gates=" + gate}
		s.Start(t)
		quota := fmt.Sprint("round-", round)
		s.Kubectl(t, "-n", "kube-system", "create", "quota", quota, "--hard=secrets=99,configmaps=99").OK(t)
		eventually(t, "the quota to count them", func() error {
			counted, err := core.ResourceQuotas("kube-system").Get(t.Context(), quota, get)
			must(t, err)
			secrets, configMaps := counted.Status.Used[corev1.ResourceSecrets], counted.Status.Used[corev1.ResourceConfigMaps]
			return unless(secrets.Value() >= count && configMaps.Value() > count, "got %v", counted.Status.Used)
		})
		held := bytesHeldByInformers(t, admin)
		must(t, unless(held > 0 && held < count*size/4, "with %s, informers hold %d bytes", gate, held))
	}
	must(t, core.ConfigMaps("kube-system").Delete(t.Context(), owner.Name, metav1.DeleteOptions{}))
	eventually(t, "the dependents to go", func() error {
		left := s.Kubectl(t, "-n", "kube-system", "get", "secrets,configmaps", "-l", "bulk", "-o", "name").OK(t)
		return unless(left == "", "left: %s", left)
	})
}

// sizedRecord matches a live sample of a heap profile: its bytes, and its stack.
var sizedRecord = regexp.MustCompile(`(?m)^[1-9]\d*: (\d+) \[.*\n((?:#.*\n)+)`)

// bytesHeldByInformers returns the sampled bytes of live objects that a client in the process has decoded.
// Every allocation that is much larger than the sampling interval is a sample.
func bytesHeldByInformers(t *testing.T, admin *kubernetes.Clientset) (held int) {
	t.Helper()
	for _, record := range sizedRecord.FindAllStringSubmatch(getWithQuery(t, admin, "/debug/pprof/heap", "debug", "1", "gc", "1"), -1) {
		stack := record[2]
		isClient := strings.Contains(stack, "client-go/rest/watch.") || strings.Contains(stack, "client-go/rest.Result.")
		if isClient && strings.Contains(stack, ").Unmarshal") && !strings.Contains(stack, "streaming.(*decoder).Decode") {
			bytes, err := strconv.Atoi(record[1])
			must(t, err)
			held += bytes
		}
	}
	return held
}
