//go:build lab && long

package fleet

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/want"
)

type verifyReport struct {
	Snapshots struct {
		Disk, S3 struct {
			Last struct{ Location, Replica string }
		}
		Verification struct {
			IntervalSeconds int64
			Last            time.Time
			Problem         string
		}
	}
	Warnings []string
}

// verifyAwaitStatus waits for a healthy report from one replica that passes check.
func verifyAwaitStatus(tenant *rig.Tenant, ordinal int, what string, check func(verifyReport) bool) (got verifyReport) {
	tenant.T.Helper()
	tenant.Eventually(what, func() error {
		result := tenant.Nacelle(ordinal, "server", "status", "-o", "json")
		got = verifyReport{}
		if result.ExitCode != 0 || json.Unmarshal([]byte(result.Stdout), &got) != nil || !check(got) {
			return fmt.Errorf("got %s", result)
		}
		return nil
	})
	return got
}

func verifyHasPassed(r verifyReport) bool {
	return !r.Snapshots.Verification.Last.IsZero() && r.Snapshots.Verification.Problem == ""
}

func verifyFailsWith(part string) func(verifyReport) bool {
	return func(r verifyReport) bool { return strings.Contains(r.Snapshots.Verification.Problem, part) }
}

// verifyNow starts the CronJob's Job ahead of its schedule, as the guide does.
func verifyNow(tenant *rig.Tenant, job string) {
	tenant.Hosting.InTenants("create", "job", job, "--from=cronjob/"+tenant.Name+"-verify")
}

func TestTheChartVerifiesTheBackupOnAnyReplicasVolume(t *testing.T) {
	h := rig.StartHosting(t, 3)
	tenant := h.Tenant("acme")
	tenant.Helm("--set", "replicas=3,backups.interval=1h,backups.verifyInterval=1m,networkPolicy.apiFrom[0].ipBlock.cidr=192.0.2.0/24")
	taken := verifyAwaitStatus(tenant, 0, "a backup", func(r verifyReport) bool { return r.Snapshots.Disk.Last.Location != "" })
	for ordinal := range 3 {
		report := verifyAwaitStatus(tenant, ordinal, "the CronJob to verify it", verifyHasPassed)
		want.Equal(t, report.Snapshots.Verification.IntervalSeconds, 60)
	}

	t.Log("Another interval replaces no pod.")
	pod := tenant.Pod(2).UID
	tenant.Helm("--set", "backups.verifyInterval=7d")
	verifyAwaitStatus(tenant, 2, "the new interval", func(r verifyReport) bool {
		return r.Snapshots.Verification.IntervalSeconds == 604800
	})
	want.Equal(t, tenant.Pod(2).UID, pod)
	h.InTenants("delete", "jobs", "--all", "--cascade=foreground")

	t.Log("A damaged backup fails, and the failure outlives the pods.")
	backup := taken.Snapshots.Disk.Last
	volume := h.InTenants("get", "pvc", "data-"+backup.Replica, "-o", "jsonpath={.spec.volumeName}")
	file := "/var/lib/volumes/" + volume + strings.TrimPrefix(backup.Location, "/var/lib/nacelle")
	h.Worker.Run("dd", "if=/dev/zero", "of="+file, "bs=1", "seek=5000", "count=64", "conv=notrunc")
	verifyNow(tenant, "damaged")
	h.InTenants("wait", "--for=condition=Failed", "--timeout=170s", "job/damaged")
	h.InTenants("delete", "pods", "--selector=app.kubernetes.io/instance=acme")
	failed := verifyAwaitStatus(tenant, 1, "the failure", verifyFailsWith(backup.Location+" on "+backup.Replica+": the backup is damaged"))
	h.Must(rig.Contains(strings.Join(failed.Warnings, "\n"), "The latest verification of a backup failed"))
	h.Must(rig.Printed(tenant.Monitor(1, "/metrics"), "nacelle_snapshot_verification_failing 1"))

	h.Helm("-n", tenant.Namespace, "uninstall", tenant.Name)
	h.Eventually("the CronJob, its Jobs and their pods to go", func() error {
		return rig.Printed(h.TryKubectl("-n", tenant.Namespace, "get", "cronjobs,jobs,pods"), "No resources found")
	})
}

func TestTheChartVerifiesTheBackupInS3(t *testing.T) {
	h := rig.StartHosting(t, 1)
	s3 := h.StartS3()
	h.InTenants("create", "secret", "generic", "s3",
		"--from-literal=AWS_ACCESS_KEY_ID="+rig.S3AccessKey, "--from-literal=AWS_SECRET_ACCESS_KEY="+rig.S3SecretKey)
	tenant := h.Tenant("acme")
	tenant.Helm("--set", "backups.interval=10s,backups.s3.url=s3://backups/acme,backups.s3.credentialsSecret=s3",
		"--set", "backups.s3.endpoint="+s3.Endpoint)
	first := verifyAwaitStatus(tenant, 0, "a backup in S3", func(r verifyReport) bool { return r.Snapshots.S3.Last.Location != "" })
	want.Equal(t, first.Snapshots.Verification.IntervalSeconds, 86400)

	s3.Hang()
	verifyNow(tenant, "outage")
	verifyAwaitStatus(tenant, 0, "the failure", verifyFailsWith("can't list s3://backups/acme/"))
	h.InTenants("delete", "job", "outage", "--cascade=foreground")
	s3.Resume()
	verifyNow(tenant, "again")
	h.InTenants("wait", "--for=condition=Complete", "--timeout=170s", "job/again")
	verifyAwaitStatus(tenant, 0, "the backup to pass", verifyHasPassed)
	h.Must(rig.Contains(h.InTenants("logs", "job/again"), "Verifying s3://backups/acme/scheduled-", "The backup is good"))
}
