package kubeadmimport

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// behind returns the minor version that is the given number of versions older than the binary's.
func behind(minors int) cluster.Minor { return cluster.Minor(int(cluster.EmbeddedMinor) - minors) }

func TestTheVersionThatIsServedAfterARestore(t *testing.T) {
	for name, test := range map[string]struct {
		// Each is a number of minor versions behind the binary.
		cluster, kubelet, serves int
		fields, warning, err     string
	}{
		"the binary's own":                   {},
		"one behind":                         {cluster: 1, kubelet: 3},
		"one behind, with an old kubelet":    {cluster: 1, kubelet: 4, serves: 1},
		"one behind, with a new kubelet":     {cluster: 1},
		"two behind":                         {cluster: 2, kubelet: 2, serves: 2},
		"three behind":                       {cluster: 3, kubelet: 6, serves: 3},
		"with a kubelet that is too old":     {cluster: 3, kubelet: 7, serves: 3, warning: `have another: ["one"]`},
		"with a configuration that is stale": {cluster: 3, kubelet: 2, err: `have a newer kubelet: ["one"]`},
		"too old":                            {cluster: 4, err: fmt.Sprintf("Upgrade the cluster to %s with kubeadm first", behind(3))},
		"too old to parse":                   {cluster: 20, fields: "etcd: []", err: "with kubeadm first"},
		"too new":                            {cluster: -1, err: fmt.Sprintf("a Nacelle of Kubernetes %s or later", behind(-1))},
		"emulating an older version": {
			kubelet: 2, serves: 2, fields: fmt.Sprintf("apiServer: {extraArgs: {emulated-version: kube=%s}}", behind(2)),
		},
		"emulating no version": {fields: "apiServer: {extraArgs: {emulated-version: old}}", err: `"old" is not a minor version`},
	} {
		t.Run(name, func(t *testing.T) {
			node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "one"}}
			node.Status.NodeInfo.KubeletVersion = fmt.Sprintf("v%s.3", behind(test.kubelet))
			var c conversion
			from, err := parseConfiguration(fmt.Sprintf(
				"kubernetesVersion: v%s.3\ncontrolPlaneEndpoint: api.test:6443\nnetworking: {podSubnet: 10.1.0.0/16}\n%s",
				behind(test.cluster), test.fields))
			if err == nil {
				c, err = convert(from, []corev1.Node{node}, nil)
			}
			want.Error(t, err, test.err)
			if err != nil {
				return
			}
			want.Equal(t, len(c.warnings) > 0, test.warning != "")
			want.Equal(t, strings.Contains(strings.Join(c.warnings, "\n"), test.warning), true)
			restored, err := c.versions.ForRestore()
			want.NoError(t, err)
			chosen, err := restored.Next("the data", 0)
			want.NoError(t, err)
			want.Equal(t, cluster.VersionsServing(chosen).Minor(), behind(test.serves))
			want.Equal(t, chosen == 0, test.serves == 0)
		})
	}
}

func TestOutdatedFlagsAreNamed(t *testing.T) {
	c, err := convertFields(`networking: {podSubnet: 10.1.0.0/16}
featureGates: {PublicKeysECDSA: true}
apiServer: {extraArgs: {insecure-port: secret, runtime-config: settings.k8s.io/v1alpha1=true}}
scheduler: {extraArgs: {feature-gates: TTLAfterFinished=true}}`)
	want.NoError(t, err)
	wantWarnings(t, c,
		`--apiserver-arg: ["insecure-port" "runtime-config"]`,
		`apiServer no longer exist, so the server would refuse them: ["insecure-port"]`,
		"the API settings.k8s.io/v1alpha1 is unknown",
		`--scheduler-arg: ["feature-gates"]`,
		"unrecognized feature gate: TTLAfterFinished",
		`join with its defaults: ["PublicKeysECDSA"]`)
}

func TestObjectsInRemovedAPIVersions(t *testing.T) {
	removed := newRemovedAPIs()
	add := func(key, apiVersion, kind string) {
		encoded, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: apiVersion, Kind: kind}}).Marshal()
		want.NoError(t, err)
		removed.check(key, append([]byte(protobufPrefix), encoded...))
	}
	add("/registry/pods/default/a", "v1", "Pod")
	add("/registry/masterleases/a", "v1", "Endpoints")
	add("/registry/ranges/serviceips", "v1", "RangeAllocation")
	add("/registry/wardle/a", "wardle.example.com/v1alpha1", "Flunder")
	removed.check("/registry/apps/a", []byte(`{"apiVersion": "apps/v9", "kind": "Deployment"}`))
	want.NoError(t, removed.err())
	want.Equal(t, removed.warnings(), nil)

	add("/registry/podsecuritypolicy/a", "policy/v1beta1", "PodSecurityPolicy")
	want.NoError(t, removed.err())
	want.Equal(t, strings.Contains(removed.warnings()[0], "policy/v1beta1 PodSecurityPolicy, such as /registry/podsecuritypolicy/a"), true)
	add("/registry/cronjobs/default/a", "batch/v2alpha1", "CronJob")
	want.Error(t, removed.err(), `can't read: ["batch/v2alpha1 CronJob, such as /registry/cronjobs/default/a"]`)
}
