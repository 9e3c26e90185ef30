package server

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/test/editor"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/stock"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const clusterConfiguration = `{kubernetesVersion: %s, controlPlaneEndpoint: "old.test:7443",
  networking: {serviceSubnet: 10.96.0.0/12, podSubnet: "%s"},
  controllerManager: {extraArgs: [{name: node-cidr-mask-size, value: "26"}]},
  apiServer: {certSANs: [also.test, 0.0.0.0, 192.0.2.7, "*.nodes.test"],
    extraArgs: [{name: service-account-issuer, value: "https://issuer.test"}, {name: oidc-client-id, value: hunter2}]}}`

// aescbcForConfigMaps returns a configuration that encrypts only ConfigMaps. Secrets stay in the clear, as with
// kubeadm's defaults, so that the import has both to encrypt and to decrypt.
func aescbcForConfigMaps(letter string) string {
	return fmt.Sprintf(`apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [configmaps], providers: [{aescbc: {keys: [{name: first, secret: %s}]}}]}]`,
		base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32))))
}

type thisMachine struct {
	net.Dialer
	t *testing.T
}

func (m *thisMachine) ReadFile(path string) []byte { return []byte(readFile(m.t, path)) }

// kubeadmLike is stock etcd and kube-apiserver, with what kubeadm stores there. `make moves` uses kubeadm itself.
type kubeadmLike struct {
	stock.ControlPlane
	client *kubernetes.Clientset
}

func (k kubeadmLike) snapshot(t *testing.T, minors int, podSubnet string) string {
	running := utilversion.MustParseSemantic(upstream.Kubernetes(t).Version)
	version := fmt.Sprintf("v%d.%d.0", running.Major(), int(running.Minor())+minors)
	_, err := k.client.CoreV1().ConfigMaps("kube-system").Update(t.Context(), &corev1.ConfigMap{
		ObjectMeta: named("kubeadm-config"),
		Data:       map[string]string{"ClusterConfiguration": fmt.Sprintf(clusterConfiguration, version, podSubnet)},
	}, metav1.UpdateOptions{})
	must(t, err)
	return string(k.Snapshot(t, &thisMachine{t: t}))
}

func webhookFor(resource string) admissionv1.ValidatingWebhook {
	return admissionv1.ValidatingWebhook{
		Name: resource + ".policy.test", SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "default", Name: "policy"}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
		}},
	}
}

func importArgs(more ...string) []string {
	return append([]string{"import", "kubeadm", "imported.tar.gz", "--etcd-snapshot=in/etcd.snapshot", "--pki-dir=in/pki",
		"--encryption-config=in/encryption.yaml", "--agent-image=example.test/nacelle:1"}, more...)
}

func TestImportKubeadm(t *testing.T) {
	t.Parallel()
	s, old := localserver.New(t), kubeadmLike{ControlPlane: prepareStock(t)}
	old.Issuer = "https://issuer.test"
	must(t, os.WriteFile(filepath.Join(old.Dir, "encryption.yaml"), []byte(aescbcForConfigMaps("a")), 0o600))
	old.client = startStockAPI(t, old.ControlPlane)
	awaitConfigMap(t, old.client, "kube-system", "extension-apiserver-authentication")
	core := old.client.CoreV1()
	eventually(t, "the default namespace", func() error {
		_, err := core.ServiceAccounts("default").Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: named("app")}, create)
		return err
	})
	token, err := core.ServiceAccounts("default").CreateToken(t.Context(), "app", &authenticationv1.TokenRequest{}, create)
	must(t, err)
	createSecret(t, old.client, "kept", "kept-in-the-clear")
	createSecret(t, old.client, "deleted", "deleted-in-the-clear")
	must(t, core.Secrets("default").Delete(t.Context(), "deleted", metav1.DeleteOptions{}))
	createConfigMap(t, old.client, "encrypted", "value")
	const autoApprove = "kubeadm:node-autoapprove-bootstrap"
	_, err = old.client.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: named(autoApprove), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
	}, create)
	must(t, err)
	_, err = core.Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: named("one.nodes.test"),
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: "192.0.2.7"}, {Type: corev1.NodeExternalDNS, Address: "public.test"},
		}},
	}, create)
	must(t, err)
	_, err = old.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(),
		&admissionv1.ValidatingWebhookConfiguration{
			ObjectMeta: named("policy"), Webhooks: []admissionv1.ValidatingWebhook{webhookFor("pods"), webhookFor("resourcequotas")},
		}, create)
	must(t, err)
	notKubeadms := string(old.Snapshot(t, &thisMachine{t: t}))
	for _, name := range []string{"kubeadm-config", "coredns"} {
		_, err = core.ConfigMaps("kube-system").Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: named(name), Data: map[string]string{"Corefile": "its own"},
		}, create)
		must(t, err)
	}

	must(t, os.CopyFS(s.Path("in/pki"), os.DirFS(filepath.Join(old.Dir, "pki"))))
	s.Own(t, s.Path("in"))
	s.WriteFile(t, "in/encryption.yaml", editor.Forms(aescbcForConfigMaps("a"))["UTF-16LE"])
	for _, name := range []string{"in/pki/ca.crt", "in/pki/ca.key", "in/pki/sa.key", "in/pki/sa.pub"} {
		s.WriteFile(t, name, editor.Forms(readFile(t, s.Path(name)))["byte-order mark"])
	}
	snapshot := readFile(t, s.WriteFile(t, "in/etcd.snapshot", old.snapshot(t, -1, "10.40.5.0/9")))
	wantText(t, snapshot, "kept-in-the-clear", "deleted-in-the-clear")
	inputs := fingerprint(t, s.Path("in"))
	testImportRefusals(t, s, old, notKubeadms)
	testImportOfTheOldestVersion(t, s, old)

	imported := s.Run(t, importArgs()...)
	imported.OK(t)
	wantText(t, imported.Stderr, `--apiserver-arg: ["oidc-client-id"]`, `no longer are: ["configmaps"]`,
		`left out: ["192.0.2.7" "*.nodes.test"]`, `fail there: ["one.nodes.test"]`, `until then: ["pods.policy.test"]`,
		`left out: ["0.0.0.0"]`, "10.40.5.0/9 is recorded as 10.0.0.0/9", "are kept, though a new cluster could not have them",
		"will rise from Kubernetes "+minorVersion(t, -1))
	wantUnchanged(t, s.Path("in"), inputs)
	wantRefusal(t, s.Run(t, importArgs()...), "imported.tar.gz exists")
	want.Equal(t, strings.Contains(unpack(t, readFile(t, s.Path("imported.tar.gz")))["etcd.snapshot"], "in-the-clear"), false)
	s.Run(t, "snapshot", "verify", "imported.tar.gz").OK(t)
	wantText(t, s.Nacelle(t, "snapshot", "restore", "imported.tar.gz").Stderr, "--endpoint=old.test:7443",
		"--san=also.test ", "--agent-image=example.test/nacelle:1")

	s.Start(t) // with none of those settings
	wantText(t, getRaw(t, s.Admin(t), "/version"), `"emulationMinor": "`+strings.TrimPrefix(minorVersion(t, 0), "1."))
	config, err := clientcmd.BuildConfigFromFlags("https://"+s.Address, old.AdminKubeconfig())
	must(t, err)
	admin := localserver.Client(t, config)
	wantSecret(t, admin, "kept", "kept-in-the-clear")
	_, err = admin.CoreV1().Secrets("default").Get(t.Context(), "deleted", get)
	want.Error(t, err, "not found")
	_, err = admin.RbacV1().ClusterRoleBindings().Get(t.Context(), autoApprove, get)
	want.Error(t, err, "not found")
	want.Equal(t, awaitConfigMap(t, admin, "default", "encrypted")["key"], "value")
	user, err := whoAmI(t, s.WithToken(t, token.Status.Token))
	must(t, err)
	want.Equal(t, user.Username, "system:serviceaccount:default:app")
	wantText(t, s.Kubectl(t, "get", "--raw=/.well-known/openid-configuration").OK(t), `"issuer":"https://issuer.test"`)
	wantText(t, awaitConfigMap(t, admin, "kube-system", "nacelle-config")["settings.json"],
		"10.0.0.0/9", `"podNetwork": false`, `"kubeProxy": false`, `"dns": false`)
	want.Equal(t, awaitConfigMap(t, admin, "kube-system", "coredns")["Corefile"], "its own")
	eventually(t, "the node to get a pod range of kubeadm's size", func() error {
		node, err := admin.CoreV1().Nodes().Get(t.Context(), "one.nodes.test", get)
		if err != nil {
			return err
		}
		return unless(strings.HasSuffix(node.Spec.PodCIDR, "/26"), "it has %q", node.Spec.PodCIDR)
	})
}

func testImportOfTheOldestVersion(t *testing.T, s *localserver.Server, old kubeadmLike) {
	run := func() localserver.Result {
		args := importArgs("--etcd-snapshot=" + s.WriteFile(t, "oldest.snapshot", old.snapshot(t, -3, "10.40.0.0/16")))
		args[2] = "-"
		return s.Run(t, args...)
	}
	imported := run()
	wantText(t, unpack(t, imported.OK(t))["manifest.json"], `"chosenKubernetesVersion": "`+minorVersion(t, -3))
	wantText(t, imported.Stderr, "will keep serving Kubernetes "+minorVersion(t, -3)+", until")

	removed, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "batch/v2alpha1", Kind: "CronJob"}}).Marshal()
	must(t, err)
	etcd := old.EtcdClient(t, &thisMachine{t: t})
	defer etcd.Close()
	_, err = etcd.Put(t.Context(), "/registry/cronjobs/default/old", "k8s\x00"+string(removed))
	must(t, err)
	wantRefusal(t, run(), "batch/v2alpha1 CronJob, such as /registry/cronjobs/default/old", "kubectl replace")
}

func testImportRefusals(t *testing.T, s *localserver.Server, old kubeadmLike, notKubeadms string) {
	snapshot, another := readFile(t, s.Path("in/etcd.snapshot")), prepareStock(t)
	theirs := func(name string) string { return readFile(t, another.Dir, name) }
	type files map[string]string // an empty one is removed
	for cause, changed := range map[string]files{
		"ca.key is missing":                             {"pki/ca.key": ""},
		"front-proxy-ca.key: the key does not belong":   {"pki/front-proxy-ca.key": theirs("pki/front-proxy-ca.key")},
		"ca.crt is not the CA of the cluster":           {"pki/ca.crt": theirs("pki/ca.crt"), "pki/ca.key": theirs("pki/ca.key")},
		"sa.pub holds a key that is not that of sa.key": {"pki/sa.key": theirs("pki/sa.key")},
		"no key in --encryption-config decrypts":        {"encryption.yaml": aescbcForConfigMaps("b")},
		"not a valid EncryptionConfiguration":           {"encryption.yaml": "hunter2"},
		"not a complete etcd snapshot":                  {"etcd.snapshot": snapshot[:len(snapshot)-32]},
		"its checksum is wrong":                         {"etcd.snapshot": strings.Replace(snapshot, "kept-in", "lost-in", 1)},
		"no ConfigMap kube-system/kubeadm-config":       {"etcd.snapshot": notKubeadms},
		"with kubeadm first, or import it with":         {"etcd.snapshot": old.snapshot(t, -4, "10.40.0.0/16")},
		"the snapshot was written by Kubernetes":        {"etcd.snapshot": old.snapshot(t, 1, "10.40.0.0/16")},
		`podSubnet "10.40.0.0" is not a CIDR`:           {"etcd.snapshot": old.snapshot(t, 0, "10.40.0.0")},
	} {
		must(t, os.CopyFS(s.Path("bad"), os.DirFS(s.Path("in"))))
		s.Own(t, s.Path("bad"))
		for name, content := range changed {
			if path := s.WriteFile(t, "bad/"+name, content); content == "" {
				must(t, os.Remove(path))
			}
		}
		result := s.Run(t, importArgs("--etcd-snapshot=bad/etcd.snapshot", "--pki-dir=bad/pki",
			"--encryption-config=bad/encryption.yaml")...)
		wantRefusal(t, result, cause)
		want.Equal(t, strings.Contains(result.Stderr, "hunter2"), false)
		must(t, os.RemoveAll(s.Path("bad")))
	}
	wantRefusal(t, s.Run(t, "import", "kubeadm", "imported.tar.gz"), "--etcd-snapshot is missing", "--agent-image is missing")
	wantRefusal(t, s.Run(t, "import", "kubeadm", "imported.tar.gz", "--etcd-snapshot=in/etcd.snapshot", "--agent-image=a"),
		"is encrypted", "--encryption-config")
	wantRefusal(t, s.Run(t, importArgs("--pod-cidr=10.50.0.0/16")...), "doesn't hold the cluster's podSubnet 10.0.0.0/9")
	leftovers, err := filepath.Glob(s.Path("*import*"))
	must(t, err)
	want.Equal(t, leftovers, nil)
}
