package operator

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const auditVolume = "extraVolumes: [{name: audit, configMap: {name: audit}}], " +
	"extraVolumeMounts: [{name: audit, mountPath: /etc/audit, readOnly: true}], "

// Settings that would make the server exit are refused before the running pod is replaced.
func testHostedSettings(w *world, v *planes.View) {
	t := v.T
	w.serve(v)
	set := func(hosted string) { v.Set("acme", "type: Hosted, version: %s, hosted: {%s}", w.version, hosted) }
	set("")
	v.Holds("acme", api.Configured)
	running := statefulSet(v, "acme")

	for _, refused := range [][]string{
		{"extraArgs: {apiserver: [audit-log-maxag=7]}", "hosted.extraArgs.apiserver", "audit-log-maxag"},
		{"extraArgs: {apiserver: [etcd-servers=https://etcd.test]}", "hosted.extraArgs.apiserver", "etcd-servers"},
		{"extraArgs: {apiserver: [service-cluster-ip-range=10.0.0.0/16]}", "hosted.extraArgs.apiserver", "service-cluster-ip-range"},
		{"extraArgs: {controllerManager: [node-monitor-period=soon]}", "hosted.extraArgs.controllerManager", "node-monitor-period"},
		{"extraArgs: {scheduler: [kube-api-burst=0], etcd: [snapshot-cuont=1]}",
			"extraArgs.scheduler", "extraArgs.etcd", "snapshot-cuont"},
		{"extraArgs: {scheduler: [feature-gates=WorkloadWithJob=true]}", "hosted.extraArgs", "depends on GenericWorkload"},
		{"extraArgs: {controllerManager: [node-cidr-mask-size=12]}", "extraArgs.controllerManager", "can't be cut into a /12"},
		{"cluster: {podCIDR: [10.244.0.0/25]}", "hosted.cluster.podCIDR", "can't be cut into a /24"},
		{"extraArgs: {apiserver: ['cors-allowed-origins=.*']}", "hosted.extraArgs.apiserver", "start and the end"},
		{"extraArgs: {etcd: ['--']}", "hosted.extraArgs.etcd", "want name=value"},
		{"sans: ['a b'], cluster: {clusterDomain: a_b}", "hosted.sans", "hosted.cluster.clusterDomain"},
		{"cluster: {dialDirectly: [10.0.0.1/33], imageMirror: mirror}", "hosted.cluster.dialDirectly", "not a registry"},
		{"cluster: {agentImage: 'A B', agentImagePullSecret: a/b}", "not an image name", "hosted.cluster.agentImagePullSecret"},
		{"extraArgs: {apiserver: [audit-policy-file=/etc/audit/policy.yaml]}", "/etc/audit/policy.yaml, which is on no volume"},
		{"extraArgs: {scheduler: [config=/etc/nacelle-scheduler.yaml]}", "/etc/nacelle-scheduler.yaml, which is on no volume"},
		{"extraArgs: {apiserver: [audit-log-path=/var/log/audit.log]}", "/var/log/audit.log, which is on no writable volume"},
		{auditVolume + "extraArgs: {apiserver: [audit-log-path=/etc/audit/log]}", "/etc/audit/log, which is on no writable volume"},
		{"extraArgs: {apiserver: ['tls-sni-cert-key=/etc/sni/crt,/etc/sni/key:a.test']}", "/etc/sni/key, which is on no volume"},
		{"storage: {quota: 1Mi}", "storage.quota is 1Mi", "from 16Mi"},
		{"storage: {quota: 99999999Ti}", "storage.quota is 99999999Ti"},
		{"cluster: {certLifetime: 99999999h}", "cluster.certLifetime is 99999999h"},
		{"backups: {recipients: [age1" + strings.Repeat("q", 58) + "]}", "hosted.backups.recipients"},
		{"backups: {s3: {url: 's3://backups/acme', endpoint: 's3.test:port'}}", "hosted.backups.s3", "want https://HOST[:PORT]"},
		{"backups: {s3: {url: 's3://back..ups', endpoint: s3.test}}, restore: {from: 's3://back..ups/a'}",
			"hosted.backups.s3", "hosted.restore.from"},
		{"endpoint: a.test, join: {publish: true, ttl: 1s}", "join.ttl is 1s", "at least 10s"},
	} {
		set(refused[0])
		v.Expect("acme", api.Configured, "InvalidSpec", refused[1:]...)
	}

	t.Log("Volumes that the new pod would wait for, or that lack a file, are refused too.")
	const policy = "extraArgs: {apiserver: [audit-policy-file=/etc/audit/policy.yaml]}"
	set("ca: {secretName: own}")
	v.Expect("acme", api.Configured, "VolumeIncomplete", "hosted.ca.secretName", "has no Secret own")
	set(auditVolume + policy)
	v.Expect("acme", api.Configured, "VolumeIncomplete", "has no ConfigMap audit")
	v.Must("{apiVersion: v1, kind: ConfigMap, metadata: {name: audit}, data: {policy.yml: %q}}", auditPolicy)
	v.Expect("acme", api.Configured, "VolumeIncomplete", "names /etc/audit/policy.yaml", `has only ["policy.yml"]`)
	want.Equal(t, statefulSet(v, "acme").Generation, running.Generation)

	set("extraVolumes: [{name: audit, configMap: {name: audit, items: [{key: policy.yml, path: rules/all}]}}], " +
		"extraVolumeMounts: [{name: audit, mountPath: /etc/audit/policy.yaml, subPath: rules/all}], " + policy)
	v.Holds("acme", api.Configured)

	v.Must("{apiVersion: v1, kind: ConfigMap, metadata: {name: audit}, data: {policy.yaml: %q}}", auditPolicy)
	set(auditVolume + "extraArgs: {apiserver: ['--audit-log-maxage=7', audit-policy-file=/etc/audit/policy.yaml, audit-log-path=-, " +
		"service-cluster-ip-range=10.96.0.0/12, secure-port=6443, shutdown-delay-duration=5s, v=0]}, sans: ['a.test, b.test'], " +
		"backups: {s3: {url: 's3://backups/acme', endpoint: 's3.test:9000'}}, " +
		"cluster: {serviceAccountKeyType: rsa}, serviceAccount: {annotations: {eks.amazonaws.com/role-arn: backups}}")
	v.Holds("acme", api.Configured)
	sidecar := statefulSet(v, "acme").Spec.Template.Spec.Containers[1]
	want.Equal(t, slices.Contains(sidecar.Env, corev1.EnvVar{Name: "NACELLE_SERVICE_ACCOUNT_KEY_TYPE", Value: "rsa"}), true)
	var account corev1.ServiceAccount
	v.Found("ncp-acme", &account)
	want.Equal(t, account.Annotations["eks.amazonaws.com/role-arn"], "backups")
}
