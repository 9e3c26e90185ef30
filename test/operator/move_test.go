package operator

import (
	"fmt"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const toOther = "target: {kubeconfigSecret: {name: target}}"

// kind is the format of a CRD. Its arguments are the group, the kind, its plural and the CRD's labels.
const kind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s, labels: {%[4]s}}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]s}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

const refuseRacks = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-racks}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [example.test], apiVersions: ["*"], operations: [CREATE], resources: ["*"]}]
  validations: [{expression: "false", message: no room for racks}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-racks}
spec: {policyName: no-racks, validationActions: [Deny]}`

const (
	rack       = "apiVersion: example.test/v1\nkind: Rack\nmetadata: {name: one, finalizers: [example.test/rack]}\nspec: {slots: 42}"
	moveLabels = `clusterctl.cluster.x-k8s.io: "", clusterctl.cluster.x-k8s.io/move-hierarchy: ""`
)

func namesIn(status api.MoveStatus) map[string]bool {
	names := map[string]bool{}
	for _, object := range status.Objects {
		names[object.Kind+" "+object.Name] = true
	}
	return names
}

// This tests a management move without Cluster API and without nodes. test/e2e/operator tests it with both.
func TestMoveOfANamespace(t *testing.T) {
	w := newWorld(t)
	v, bystander := namespace(t, w.management, "fleet"), namespace(t, w.management, "bystander")
	there := planes.In(t, w.other.Config(t), "fleet")
	start := func() *process { return w.startOperator(t, "--allow-move=fleet", "--allow-host=fleet=view") }
	operator := start()
	putHook(v, "note", "'*'", "", configMapFor("Hosting", "note", ""))
	w.external(v, "legacy", "hooks: [{name: note}]")
	w.external(bystander, "legacy", "")
	v.Holds("legacy", api.Available)
	v.PutKubeconfig("target", w.othersKubeconfig(t))

	want.Error(t, v.TryApply(planes.MoveManifest("bad", "target: {}")), "either cluster or kubeconfigSecret")
	bystander.Must("%s", planes.MoveManifest("out", toOther))
	bystander.ExpectMove("out", api.MoveWaiting, "not allowed to move namespace bystander")

	w.management.Kubectl(t, "patch", "nacellemove/out", "--namespace=bystander", "--subresource=status", "--type=merge",
		`--patch={"status": {"phase": "Deleting", "message": "", `+
			`"objects": [{"apiVersion": "v1", "kind": "Secret", "name": "admin"}]}}`).OK(t)
	bystander.ExpectMove("out", api.MoveDeleting, "not allowed to move namespace bystander")
	bystander.Secret("admin")

	t.Log("A dry run lists the namespace's own objects, and says what would block a move.")
	v.Must("%s", planes.MoveManifest("first", toOther+", dryRun: true"))
	want.Equal(t, namesIn(v.ExpectMove("first", api.MoveDryRun, "4 objects would move")),
		map[string]bool{
			"NacelleControlPlane legacy": true, "Secret legacy-kubeconfig": true, "Secret admin": true, "ConfigMap note": true,
		})
	v.Set("here", "type: Host, host: {clusterRole: view}")
	v.ExpectMove("first", api.MoveDryRun, "a move would make it another cluster")
	v.Destroy("here")
	// The garbage collector may not know the kind of the Secret's owner yet.
	w.management.Kubectl(t, "delete", "secret/here-kubeconfig", "--namespace=fleet", "--ignore-not-found").OK(t)
	want.Equal(t, strings.TrimSpace(w.other.Kubectl(t, "get", "crd", "--output=name").OK(t)), "")

	t.Log("It installs the operator, and refuses before it pauses.")
	v.Must(kind, "example.test", "Rack", "racks", moveLabels)
	v.Must(rack)
	v.Must("%s", planes.MoveManifest("first", toOther))
	v.ExpectMove("first", api.MoveInstalling, "waiting for Deployment nacelle-system/nacelle-operator")
	planes.In(t, w.other.Config(t), "nacelle-system").Merge("nacelle-operator", &appsv1.Deployment{}, "spec: {replicas: 0}")
	v.ExpectMove("first", api.MoveChecking, "the target lacks these kinds", "Rack of example.test/v1")
	there.Must("apiVersion: v1\nkind: Namespace\nmetadata: {name: fleet}")
	there.PutKubeconfig("admin", []byte("the target's own"))
	there.Must(kind, "example.test", "Rack", "racks", moveLabels)
	v.ExpectMove("first", api.MoveChecking, "the target already has Secret admin")
	v.Expect("legacy", api.Paused, "NotPaused")

	t.Log("A copy that the target refuses rolls the move back.")
	rackFile := w.other.WriteFile(t, "rack.yaml", rack)
	createRack := func() localserver.Result {
		return w.other.Kubectl(t, "create", "--namespace=fleet", "--dry-run=server", "--filename", rackFile)
	}
	there.Must(refuseRacks)
	there.Await("the policy", func() error {
		result := createRack()
		if result.ExitCode == 0 {
			return fmt.Errorf("it admits a rack: %s", result.Stdout)
		}
		return nil
	})
	there.Remove("admin", &corev1.Secret{})
	v.ExpectMove("first", api.MoveFailed, "rolled back", "Rack one", "no room for racks")
	wait := func(move, condition string) {
		w.management.Kubectl(t, "wait", "nacellemove/"+move, "--namespace=fleet", "--for=condition="+condition, "--timeout=1m").OK(t)
	}
	wait("first", "Failed")
	wait("first", "Done=False")
	v.ExpectEvents("first", "Warning RollingBack", "Warning Failed")
	v.Expect("legacy", api.Paused, "NotPaused")
	want.Equal(t, w.other.Kubectl(t, "get", "ncp,secrets,racks", "--namespace=fleet", "--output=name").OK(t), "")
	w.other.Kubectl(t, "delete", "validatingadmissionpolicybinding", "no-racks").OK(t)
	there.Await("the policy to go", func() error {
		result := createRack()
		if result.ExitCode != 0 {
			return fmt.Errorf("it still refuses: %s", result.Stderr)
		}
		return nil
	})

	t.Log("A move resumes after a kill in each phase.")
	operator.stop(t)
	published := v.Secret("legacy-kubeconfig").Data
	v.Must("%s", planes.MoveManifest("second", toOther))
	v.KillInEachPhase("second", func() planes.Killable { return start().killable(t) }, func(api.MovePhase) {})
	wait("second", "Done")
	wait("second", "Failed=False")
	v.ExpectEvents("second", "Normal Done")
	want.Equal(t, *v.ExpectMove("second", api.MoveDone, "other control planes, and must be kept").SourceCanBeDeleted, false)
	want.Equal(t, w.management.Kubectl(t, "get", "ncp,secrets,racks", "--namespace=fleet", "--output=name").OK(t),
		"secret/target\n")
	want.Equal(t, there.Secret("legacy-kubeconfig").Data, published)
	want.Equal(t, w.other.Kubectl(t, "get", "ncp", "--all-namespaces", "--output=jsonpath={.items[*].metadata.namespace}").OK(t), "fleet")
	bystander.Destroy("legacy")
	want.Equal(t, *v.ExpectMove("second", api.MoveDone, "can be deleted").SourceCanBeDeleted, true)

	t.Log("The target's operator takes over, and can move it all back.")
	home, err := os.ReadFile(w.management.Kubeconfig())
	want.NoError(t, err)
	(&world{management: w.other}).startOperator(t, "--allow-move=fleet")
	there.Holds("legacy", api.HooksReady)
	there.PutKubeconfig("target", home)
	there.Must("%s", planes.MoveManifest("back", toOther))
	there.ExpectMove("back", api.MoveInstalling, "waiting for Deployment")
	planes.In(t, w.management.Config(t), "nacelle-system").Merge("nacelle-operator", &appsv1.Deployment{}, "spec: {replicas: 0}")
	there.ExpectMove("back", api.MoveDone)
	v.Expect("legacy", api.Paused, "NotPaused")
	v.Holds("legacy", api.Available)
}

func (p *process) killable(t *testing.T) planes.Killable {
	return planes.Killable{
		Output: func() string {
			log, err := os.ReadFile(p.log)
			want.NoError(t, err)
			return string(log)
		},
		Kill: func() {
			want.NoError(t, p.Process.Kill())
			want.Error(t, p.Wait(), "killed")
		},
	}
}
