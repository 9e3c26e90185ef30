//go:build lab && long

package released

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// auditedSpec has an audit log on a claim, and a NetworkPolicy that admits only the operator to the API.
const auditedSpec = `type: Hosted, version: %s, replicas: 3, hosted: {
  networkPolicy: {apiFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: nacelle-system}}}]},
  extraArgs: {apiserver: [audit-policy-file=/policy/policy.yaml, audit-log-path=/logs/audit.log]},
  extraVolumes: [{name: policy, configMap: {name: policy}}, {name: logs, persistentVolumeClaim: {claimName: logs}}],
  extraVolumeMounts: [{name: policy, mountPath: /policy}, {name: logs, mountPath: /logs}]}`

const auditedObjects = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: logs, namespace: tenants}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: policy, namespace: tenants}
data:
  policy.yaml: |
    apiVersion: audit.k8s.io/v1
    kind: Policy
    rules: [{level: Metadata, verbs: [create]}]
`

// starveCopies leaves a rehearsal's pod too little memory for an API server.
const starveCopies = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: starve}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    objectSelector: {matchLabels: {nacelle.io/copy-of: ncp-acme}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: "replace", path: "/spec/containers/0/resources/requests/memory", value: "48Mi"},
           JSONPatch{op: "replace", path: "/spec/containers/0/resources/limits/memory", value: "48Mi"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: starve}
spec: {policyName: starve}
`

// startStarvingCopies applies starveCopies, and waits until it is in effect. The API server loads policies once a second.
func startStarvingCopies(hosting *rig.API) {
	hosting.Apply(starveCopies)
	probe := rig.WebPod("probe", "")
	probe.Labels = map[string]string{"nacelle.io/copy-of": "ncp-acme"}
	plenty := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}
	probe.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: plenty, Limits: plenty}
	hosting.Eventually("the policy to take effect", func() error {
		pod, err := hosting.Client.CoreV1().Pods("default").Create(hosting.Context(), probe,
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		return rig.Contains(pod.Spec.Containers[0].Resources.Limits.Memory().String(), "48Mi")
	})
}

func TestAReleasedTenantIsRehearsedAndLaterVerified(t *testing.T) {
	r := buildRelease(t)
	h := startHosting(t, r)
	h.Kubectl("label", "namespace", rig.TenantNamespace, "pod-security.kubernetes.io/enforce=restricted")
	for range 3 {
		h.AddVolume()
	}
	h.Apply(auditedObjects)
	installOperator := func(chart, values string) {
		t.Helper()
		h.Helm("upgrade", "--install", "operator", chart, "--namespace=nacelle-system", "--create-namespace", "--wait", "--timeout=170s",
			"--set=probeInterval=3s,"+values)
	}
	installOperator(r.chart("nacelle-operator"), "image="+releasedImage)
	view, acme := planes.In(t, h.Config, rig.TenantNamespace), h.Tenant("ncp-acme")
	view.Set("acme", auditedSpec, r.kubernetes)
	view.Holds("acme", api.Available)
	minor := upstream.Kubernetes(t).Minor(0)
	installOperator(rig.RepoPath(t, "deploy/charts/nacelle-operator"),
		fmt.Sprintf(`image=%s,tenantImages.v1\.%s\.99=%s`, rig.TenantImage, minor[len("1."):], releasedImage))
	view.Holds("acme", api.Healthy)
	view.Gone("ncp-acme-verify", &batchv1.CronJob{})
	pods := func() string {
		return h.InTenants("get", "pods", "--selector=app.kubernetes.io/instance=ncp-acme",
			"--output=jsonpath={.items[*].status.containerStatuses[*].containerID}")
	}
	before := pods()
	rehearse := func(name, target string) api.RolloutTenant {
		t.Helper()
		view.SetRollout(name, "selector: {}, dryRun: true, %s", target)
		var job batchv1.Job
		view.Found("ncp-acme-rehearsal", &job)
		for _, volume := range job.Spec.Template.Spec.Volumes {
			want.Equal(t, volume.PersistentVolumeClaim, (*corev1.PersistentVolumeClaimVolumeSource)(nil))
		}
		h.InTenants("wait", "--for=condition=Done", "--timeout=170s", "nacellerollout/"+name)
		var rollout api.NacelleRollout
		view.Found(name, &rollout)
		view.Gone("ncp-acme-rehearsal", &batchv1.Job{})
		t.Log(rollout.Status.Tenants[0].Message)
		return rollout.Status.Tenants[0]
	}

	t.Log("The copy of a released tenant runs on the new image.")
	want.Equal(t, rehearse("new", "operatorImage: true").Phase, api.TenantRehearsed)

	t.Log("The released image can't run one, and the rollout says so.")
	skipped := rehearse("old", "version: v"+minor+".99")
	want.Equal(t, skipped.Phase, api.TenantSkipped)
	h.Must(rig.Contains(skipped.Message, "image "+releasedImage+" is of a release of Nacelle that can't rehearse"))

	t.Log("So it does of a copy that runs out of memory.")
	startStarvingCopies(h.API)
	h.Must(rig.Contains(rehearse("starved", "operatorImage: true").Message, "memory"))
	h.Kubectl("delete", "mutatingadmissionpolicybinding", "starve")
	want.Equal(t, pods(), before)

	t.Log("On the new image, the tenant gets its CronJob, whose result reaches the control plane's status.")
	view.Merge("acme", &api.NacelleControlPlane{}, `spec: {hosted: {backups: {interval: 20s, verifyInterval: 1m}}}`)
	view.Found("ncp-acme-verify", &batchv1.CronJob{})
	for _, ordinal := range []int{2, 1, 0} {
		h.Eventually("a replica to get the new image", func() error {
			return rig.Printed(h.TryKubectl("--namespace", acme.Namespace, "get", "pod", acme.PodName(ordinal),
				"--output=jsonpath={.spec.containers[0].image}"), rig.TenantImage)
		})
	}
	h.InTenants("wait", "--for=jsonpath={.status.server.backups.lastVerified}", "--timeout=170s", "ncp/acme")
	view.Destroy("acme")
	h.Eventually("the CronJob, its Jobs and their pods to go", func() error {
		return rig.Printed(h.TryKubectl("--namespace", acme.Namespace, "get", "cronjobs,jobs,pods"), "No resources found")
	})
}
