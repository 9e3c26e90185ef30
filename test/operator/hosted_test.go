package operator

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func statefulSet(v *planes.View, name string) *appsv1.StatefulSet {
	v.T.Helper()
	var set appsv1.StatefulSet
	v.Found("ncp-"+name, &set)
	return &set
}

func imageOf(set *appsv1.StatefulSet) string { return set.Spec.Template.Spec.Containers[0].Image }

func testHosted(w *world, v *planes.View) {
	t := v.T
	w.serve(v)
	const spec = "type: Hosted, version: %s, hosted: {service: {type: LoadBalancer, port: 443}, platformAssignsUser: true, %s}"
	v.Set("acme", spec, w.version, "ingress: {}")
	v.Expect("acme", api.Available, "WaitingForAddress", "Service ncp-acme")
	service := &corev1.Service{}
	v.Found("ncp-acme", service)
	address := client.RawPatch(types.MergePatchType, []byte(`{"status":{"loadBalancer":{"ingress":[{"ip":"127.0.0.9"}]}}}`))
	want.NoError(t, v.Status().Patch(t.Context(), service, address))

	plane := v.Expect("acme", api.Available, "PodNotReady", "pod ncp-acme-0 can't be scheduled")
	want.Equal(t, plane.Status.Endpoint, "127.0.0.9:443")
	want.Equal(t, plane.Status.ExternalManagedControlPlane, true)
	want.Equal(t, plane.Status.Initialization.ControlPlaneInitialized, nil)
	want.Equal(t, strings.Contains(plane.Annotations["clusterctl.cluster.x-k8s.io/block-move"], "volumes and identity behind"), true)
	first := statefulSet(v, "acme")
	want.Equal(t, first.Generation, 1) // learning the address restarted nothing
	want.Equal(t, len(first.OwnerReferences), 0)
	want.Equal(t, imageOf(first), "example.test/nacelle:1")
	want.Equal(t, first.Spec.Template.Spec.SecurityContext.RunAsUser, nil)

	w.management.Kubectl(t, "--namespace", v.Namespace, "scale", "ncp/acme", "--replicas=3").OK(t)
	v.Found("ncp-acme", &policyv1.PodDisruptionBudget{})
	v.Await("three replicas", func() error {
		if err := v.Read("acme", plane); err != nil || *plane.Status.Replicas == 3 {
			return err
		}
		return fmt.Errorf("there are %d", *plane.Status.Replicas)
	})
	want.Equal(t, statefulSet(v, "acme").Spec.Template, first.Spec.Template)

	// The identity that an earlier version's sidecar made is protected from Argo CD, with no new pod.
	v.Must("{apiVersion: v1, kind: Secret, metadata: {name: ncp-acme-identity}}")
	v.Await("the identity to be annotated", func() error {
		if options := v.Secret("ncp-acme-identity").Annotations["argocd.argoproj.io/sync-options"]; options != "Prune=false,Delete=false" {
			return fmt.Errorf("its options are %q", options)
		}
		return nil
	})

	// The operator restores deleted and edited objects, and prunes those that the spec no longer asks for.
	v.Remove("ncp-acme", &corev1.ConfigMap{})
	v.Found("ncp-acme", &corev1.ConfigMap{})
	v.Merge("ncp-acme", &appsv1.StatefulSet{}, "spec: {template: {spec: {terminationGracePeriodSeconds: 1}}}")
	v.Await("the edit to be undone", func() error {
		var set appsv1.StatefulSet
		if err := v.Read("ncp-acme", &set); err != nil || *set.Spec.Template.Spec.TerminationGracePeriodSeconds > 1 {
			return err
		}
		return fmt.Errorf("generation %d still has it", set.Generation)
	})
	v.Set("acme", spec, w.version, "networkPolicy: {enabled: false}, rotate: {certs: 2}")
	v.Gone("ncp-acme", &networkingv1.NetworkPolicy{})
	last := statefulSet(v, "acme")
	want.Equal(t, last.Spec.Template, first.Spec.Template)
	want.Equal(t, strings.Contains(last.Annotations["nacelle.io/rotate"], `"certs":2`), true)

	v.Set("acme", spec, w.version, "endpoint: '127.0.0.9:6443'")
	v.Expect("acme", api.Configured, "EndpointMismatch", "the load balancer serves 127.0.0.9:443", "service.port to 6443")
	v.Set("acme", spec, w.version, "endpoint: '127.0.0.10:6443'") // a proxy in front of the load balancer may use any port
	v.Holds("acme", api.Configured)
}

func testNewOperator(w *world, v *planes.View) {
	t := v.T
	old := w.serve(v)
	for _, name := range []string{"quiet", "changed", "asking"} {
		v.Set(name, "type: Hosted, version: %s", w.version)
		want.Equal(t, v.Holds(name, api.Configured).Status.UpdatePending, false)
	}
	old.stop(t)

	// Imitate an operator with an older chart, which would have rendered and recorded a different pod.
	const annotation = "nacelle.io/revision"
	set := statefulSet(v, "quiet")
	record := strings.Replace(set.Annotations[annotation], `"terminationGracePeriodSeconds":120`, `"terminationGracePeriodSeconds":77`, 1)
	quoted, err := json.Marshal(record)
	want.NoError(t, err)
	v.Merge(set.Name, set, fmt.Sprintf(
		"{metadata: {annotations: {%s: %s}}, spec: {template: {spec: {terminationGracePeriodSeconds: 77}}}}", annotation, quoted))

	sameImage := w.serve(v)
	v.Set("quiet", "type: Hosted, version: %s, hosted: {rotate: {certs: 1}}", w.version) // so that the next status is this operator's
	want.Equal(t, updateOf(v.Holds("quiet", api.Configured)), "example.test/nacelle:1 wants example.test/nacelle:1, pending")
	sameImage.stop(t)

	w.serve(v, "--image=example.test/nacelle:2")
	v.Set("quiet", "type: Hosted, version: %s, replicas: 3, hosted: {rotate: {admin: 1}}", w.version)
	v.Set("changed", "type: Hosted, version: %s, hosted: {cluster: {verbosity: 1}}", w.version)
	v.Set("asking", "type: Hosted, version: %s, rollout: {after: '2020-01-01T00:00:00Z'}", w.version)
	for _, name := range []string{"changed", "asking"} {
		v.Holds(name, api.Configured)
		want.Equal(t, imageOf(statefulSet(v, name)), "example.test/nacelle:2")
	}
	want.Equal(t, updateOf(v.Holds("quiet", api.Configured)), "example.test/nacelle:1 wants example.test/nacelle:2, pending")
	v.Await("the new pod", func() error {
		if update := updateOf(v.Holds("asking", api.Configured)); update != "example.test/nacelle:2 wants example.test/nacelle:2" {
			return errors.New(update)
		}
		return nil
	})
	after := statefulSet(v, "quiet")
	want.Equal(t, *after.Spec.Replicas, 3)
	want.Equal(t, after.Spec.Template, set.Spec.Template)
}

func testHostedElsewhere(w *world, v *planes.View) {
	w.serve(v)
	there := namespace(v.T, w.other, "pods")
	const spec = "type: Hosted, version: %s, hosting: {kubeconfigSecret: {name: hosting}, namespace: pods}, hosted: {%s}"
	v.Set("acme", spec, w.version, "")
	v.Expect("acme", api.Available, "KubeconfigMissing", `"hosting" not found`)
	v.PutKubeconfig("hosting", w.othersKubeconfig(v.T))
	v.Expect("acme", api.Available, "InvalidEndpoint", "set hosted.endpoint")
	v.Set("acme", spec, w.version, "endpoint: 127.0.0.9")
	want.Equal(v.T, v.Holds("acme", api.Configured).Status.ControllerNamespace, "pods")
	statefulSet(there, "acme")
	v.Gone("ncp-acme", &appsv1.StatefulSet{})
	bindClaim(there, "data-ncp-acme-0")

	v.Set("acme", spec, w.version, "endpoint: 127.0.0.9, storage: {size: 7Gi}")
	v.Expect("acme", api.Configured, "InvalidSpec", "can't shrink", "only a move can change")

	v.T.Log("A control plane that has never served starts again in the place that spec.hosting names.")
	v.Set("acme", "type: Hosted, version: %s", w.version)
	want.Equal(v.T, v.Holds("acme", api.Configured).Status.ControllerNamespace, v.Namespace)
	there.Gone("ncp-acme", &appsv1.StatefulSet{})
	v.Set("acme", spec, w.version, "endpoint: 127.0.0.9, reuseData: true")
	want.Equal(v.T, v.Holds("acme", api.Configured).Status.ControllerNamespace, "pods")

	v.Destroy("acme")
	there.Gone("ncp-acme", &appsv1.StatefulSet{})
	there.Gone("ncp-acme", &corev1.Service{})
	there.Found("data-ncp-acme-0", &corev1.PersistentVolumeClaim{})
}
