//go:build lab

package chart

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestTemplateSchedulesTheVerificationOfBackups(t *testing.T) {
	for values, schedule := range map[string]string{
		`{}`:                             "24 20 * * *",
		`backups: null`:                  "24 20 * * *",
		`backups: {verifyInterval: 7d}`:  "24 20 * * 6",
		`backups: {verifyInterval: 6h}`:  "24 2-23/6 * * *",
		`backups: {verifyInterval: 15m}`: "9-59/15 * * * *",
	} {
		objects := acme(values).render(t)
		want.Equal(t, decode[batchv1.CronJob](t, objects, "CronJob/acme-verify").Spec.Schedule, schedule)
	}
	for _, off := range []string{`backups: {verifyInterval: 0}`, `backups: {interval: 0}`, `replicas: 0`} {
		objects := acme(off + "\nmonitoring: {alertRules: true}").render(t)
		want.Equal(t, objects["CronJob/acme-verify"], "")
		want.Equal(t, strings.Contains(objects["PrometheusRule/acme"], "Verif"), false)
	}
	acme(`backups: {verifyInterval: 5h}`).wantRefusal(t, "/backups/verifyInterval")

	t.Log("The value replaces no pod.")
	want.Equal(t, podOf(t, acme(`backups: {verifyInterval: 0}`).render(t)), podOf(t, acme(`{}`).render(t)))

	t.Log("Tenants are spread over the day, and the longest name fits.")
	hours := map[string]bool{}
	for i := range 8 {
		name := fmt.Sprint(strings.Repeat("a", 51), i)
		schedule := decode[batchv1.CronJob](t, release{"tenants", name, "{}"}.render(t), "CronJob/"+name).Spec.Schedule
		hours[regexp.MustCompile(`^\d+ (\d+) \* \* \*$`).FindStringSubmatch(schedule)[1]] = true
	}
	want.Equal(t, len(hours) >= 4, true)
}

func TestTemplateKeepsTheVerificationApartFromTheTenant(t *testing.T) {
	pod := decode[batchv1.CronJob](t, acme(`
podLabels: {team: a, app.kubernetes.io/name: nacelle}
extraVolumes: [{name: audit, persistentVolumeClaim: {claimName: audit}}, {name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: audit, mountPath: /audit}, {name: ca, mountPath: /ca}]
`).render(t), "CronJob/acme-verify").Spec.JobTemplate.Spec.Template
	want.Equal(t, pod.Labels, map[string]string{"team": "a", "nacelle.io/copy-of": "acme"})
	var writable, volumes []string
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		if !mount.ReadOnly {
			writable = append(writable, mount.Name)
		}
	}
	for _, volume := range pod.Spec.Volumes {
		volumes = append(volumes, volume.Name)
	}
	want.Equal(t, writable, []string{"data", "run"})
	want.Equal(t, volumes, []string{"data", "run", "config", "nacelle-identity", "ca"})
}
