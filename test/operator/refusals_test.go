package operator

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// hostedWithMetadata creates a Hosted control plane with the default settings and the given fields of metadata.
func (w *world) hostedWithMetadata(v *planes.View, metadata string) {
	v.T.Helper()
	v.Must("apiVersion: %s\nkind: NacelleControlPlane\nmetadata: {%s}\nspec: {type: Hosted, version: %s}",
		api.GroupVersion, metadata, w.version)
}

// The tenant has an older version than any operator, which therefore can't check the names of its flags.
func testHostedRefusals(w *world, v *planes.View) {
	w.serve(v, "--tenant-image=v1.30.0=example.test/nacelle:old")
	v.Set("acme", "type: Hosted, version: v1.30.0")
	v.Holds("acme", api.Configured)
	v.Merge("acme", &api.NacelleControlPlane{}, "metadata: {annotations: {nacelle.io/founded: 'true'}}")
	running := statefulSet(v, "acme")
	want.Equal(v.T, imageOf(running), "example.test/nacelle:old")

	for _, refused := range [][3]string{
		{"extraVolumes: [{name: root, hostPath: {path: /var/empty}}]",
			"PodSecurity", `volume "root" uses restricted volume type "hostPath"`},
		{"runAsUser: 0, image: example.test/own:1, service: {port: 443}", "PodSecurity", "runAsUser=0"},
		{"podAnnotations: {container.apparmor.security.beta.kubernetes.io/server: unconfined}", "PodSecurity", "AppArmor"},
		{"extraVolumeMounts: [{name: absent, mountPath: /a}]", "InvalidSpec", `Not found: "absent"`},
		{"cluster: {certLifetime: 5s}", "InvalidSpec", "use at least 1m"},
		{"cluster: {podCIDR: [10.244.0.1/16]}", "InvalidSpec", "did you mean 10.244.0.0/16"},
		{"cluster: {serviceCIDR: [10.0.0.0/16]}", "NetworkMismatch", "fixed at 10.96.0.0/12"},
		{"cluster: {podCIDR: [10.244.0.0/20]}", "NetworkMismatch", "can only be widened"},
		{"cluster: {podCIDR: [10.0.0.0/8]}", "InvalidSpec", "overlaps"},
		{"endpoint: 'http://a.test'", "InvalidEndpoint", "only HTTPS"},
		{"ingress: {enabled: true}", "InvalidEndpoint", "routes by server name"},
	} {
		v.Set("acme", "type: Hosted, version: v1.30.0, hosted: {%s}", refused[0])
		v.Expect("acme", api.Configured, refused[1], refused[2])
		var service corev1.Service
		v.Found("ncp-acme", &service)
		want.Equal(v.T, service.Spec.Ports[0].Port, 6443)
	}
	v.Set("acme", "type: Hosted, version: v1.30.1")
	v.Expect("acme", api.Configured, "UnknownVersion", "no image for Kubernetes v1.30.1")
	w.management.Kubectl(v.T, "--namespace", v.Namespace, "patch", "ncp/acme", "--subresource=status", "--type=merge",
		`--patch={"status":{"version":"v1.30.0"}}`).OK(v.T)
	for _, version := range []string{"v1.29.9", "v1.32.0"} {
		v.Set("acme", "type: Hosted, version: %s, hosted: {image: example.test/own:1}", version)
		v.Expect("acme", api.Configured, "VersionSkew", version+" can't follow v1.30.0")
	}
	v.Set("acme", `type: Hosted, version: v1.30.0, hosted: {kubernetesVersion: "1.29"}`)
	v.Expect("acme", api.Configured, "VersionSkew", "v1.29.0 can't follow v1.30.0")
	want.Equal(v.T, statefulSet(v, "acme").Generation, running.Generation)

	// An extra argument stays one string in the server's configuration, and can't inject YAML.
	v.Set("acme", `type: Hosted, version: v1.30.0, hosted: {extraArgs: {apiserver: ['a="]} hostPID: true']}, podLabels: {a: "true"}}`)
	v.Holds("acme", api.Configured)
	pod := statefulSet(v, "acme").Spec.Template
	want.Equal(v.T, pod.Spec, running.Spec.Template.Spec)
	want.Equal(v.T, pod.Labels["a"], "true")

	// A new restore allows a downgrade. A restore that has only stayed in the spec does not.
	const restoring = "type: Hosted, version: %s, hosted: {image: example.test/own:1, restore: {from: /backups/%s}}"
	v.Set("acme", restoring, "v1.30.0", "first")
	v.Holds("acme", api.Configured)
	v.Set("acme", restoring, "v1.29.9", "first")
	v.Expect("acme", api.Configured, "VersionSkew")
	v.Set("acme", restoring, "v1.29.9", "second")
	v.Holds("acme", api.Configured)

	// An existing ServiceAccount is not adopted, because the user's own image would then run as someone else's account.
	v.Must("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: ncp-taken}")
	v.Set("taken", "type: Hosted, version: v1.30.0")
	v.Expect("taken", api.Available, "NameTaken", "ServiceAccount ncp-taken")
	v.Gone("ncp-taken", &appsv1.StatefulSet{})
	v.Destroy("taken")
	v.Found("ncp-taken", &corev1.ServiceAccount{})
}

func testHostedData(w *world, v *planes.View) {
	w.serve(v)
	const spec = "type: Hosted, version: %s, hosted: {%s}"
	kept := func() {
		v.T.Helper()
		var claim corev1.PersistentVolumeClaim
		v.Found("data-ncp-acme-0", &claim)
		want.Equal(v.T, claim.DeletionTimestamp, nil)
		v.Found("ncp-acme-identity", &corev1.Secret{})
	}
	v.Set("acme", spec, w.version, "")
	v.Holds("acme", api.Configured)
	v.Must("apiVersion: v1\nkind: Secret\nmetadata: {name: ncp-acme-identity}") // as a sidecar would
	kept()
	v.Destroy("acme")
	v.Gone("ncp-acme", &appsv1.StatefulSet{})
	kept()

	// A control plane that may not use the data may not delete it either.
	v.Set("acme", spec, w.version, "deletionPolicy: Delete")
	v.Expect("acme", api.Available, "DataKept", "data-ncp-acme-0", "hosted.reuseData")
	v.Destroy("acme")
	kept()

	v.Set("acme", spec, w.version, "deletionPolicy: Delete, reuseData: true")
	v.Expect("acme", api.Available, "PodNotReady", "can't be scheduled")
	v.Destroy("acme")
	v.Gone("data-ncp-acme-0", &corev1.PersistentVolumeClaim{})
	v.Gone("ncp-acme-identity", &corev1.Secret{})

	// This is what clusterctl creates in its target if someone has removed the block-move annotation.
	w.hostedWithMetadata(v, "name: moved, annotations: {nacelle.io/founded: 'true'}")
	v.Expect("moved", api.Available, "DataMissing", "has run before")
	v.Gone("ncp-moved", &appsv1.StatefulSet{})
}

func testPause(w *world, v *planes.View) {
	w.serve(v)
	plane := &api.NacelleControlPlane{}
	v.Set("acme", "type: Hosted, version: %s, hosted: {deletionPolicy: Delete}", w.version)
	v.Holds("acme", api.Configured)
	v.Merge("acme", plane, "metadata: {annotations: {cluster.x-k8s.io/paused: ''}}")
	v.Holds("acme", api.Paused)
	v.Merge("acme", plane, "spec: {replicas: 3}")
	v.Holds("acme", api.Paused)
	want.Equal(v.T, *statefulSet(v, "acme").Spec.Replicas, 1)

	v.Merge("acme", plane, "metadata: {annotations: {cluster.x-k8s.io/paused: null}}")
	v.Holds("acme", api.Configured)
	want.Equal(v.T, *statefulSet(v, "acme").Spec.Replicas, 3)

	// When clusterctl deletes the object after a move, the pods stay, because the target now manages them.
	v.Merge("acme", plane, "metadata: {annotations: {clusterctl.cluster.x-k8s.io/delete-for-move: ''}}")
	v.Destroy("acme")
	want.Equal(v.T, statefulSet(v, "acme").DeletionTimestamp, nil)

	w.hostedWithMetadata(v, "name: early, labels: {cluster.x-k8s.io/cluster-name: late}")
	v.Expect("early", api.Available, "WaitingForCluster", "Cluster late")
	v.Destroy("early")
}

func testWatchFilter(w *world, v *planes.View) {
	w.serve(v, "--watch-filter=ours")
	for _, name := range []string{"theirs", "ours"} {
		w.hostedWithMetadata(v, "name: "+name+", labels: {cluster.x-k8s.io/watch-filter: "+name+"}")
	}
	v.Holds("ours", api.Configured)
	var theirs api.NacelleControlPlane
	v.Found("theirs", &theirs)
	want.Equal(v.T, len(theirs.Finalizers)+len(theirs.Status.Conditions), 0)
}
