package serverstatus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const mebibyte = 1 << 20

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// reply is a Server that answers with its text, or fails if that is empty.
type reply string

func (r reply) Read(context.Context, string, int64) ([]byte, error) {
	if r == "" {
		return nil, errors.New("no answer")
	}
	return []byte(r), nil
}

func healthyReport() status.Report {
	return status.Report{
		Healthy: true, Version: "v2", Components: []status.Component{{Name: "etcd", Healthy: true}},
		Storage: status.Storage{UsedBytes: 900 * mebibyte, QuotaBytes: 2000 * mebibyte, VolumeBytes: 8 << 30, VolumeFreeBytes: 6 << 30},
		Memory:  status.Memory{UsedBytes: 200 * mebibyte, LimitBytes: 500 * mebibyte},
		Backups: status.Backups{
			IntervalSeconds: 60, Disk: status.BackupDestination{Last: &status.Backup{Time: noon.Add(time.Millisecond)}},
		},
		Credentials: []status.Credential{{Name: "key"}, {Name: "serving", Expires: noon}, {Name: "ca", Expires: noon.AddDate(9, 0, 0)}},
		Nodes:       []status.Node{{Name: "a", Ready: true, KubeletVersion: "v1.37.0"}},
	}
}

func fail(report *status.Report, reason string) {
	report.Healthy = false
	report.Components = append(report.Components, status.Component{Name: "sidecar", Reason: reason})
}

// plane stores what a Tracker returns as the operator does, and counts the writes.
type plane struct {
	t       *testing.T
	tracker Tracker
	stored  api.ControlPlaneStatus
	writes  int
}

func newPlane(t *testing.T, replicas int32) *plane {
	return &plane{t: t, stored: api.ControlPlaneStatus{Replicas: &replicas, ReadyReplicas: &replicas}}
}

func (p *plane) hear(report status.Report) {
	text, err := json.Marshal(report)
	want.NoError(p.t, err)
	want.NoError(p.t, p.probe(reply(text), 0))
}

func (p *plane) probe(server Server, interval time.Duration) error {
	summary, err := p.tracker.Observe(p.t.Context(), server, interval, p.stored, p.stored)
	next := p.stored
	next.Server, next.Conditions = summary.ServerStatus, []metav1.Condition{{Type: api.Healthy, Reason: api.Healthy}}
	if summary.Problem != "" {
		next.Conditions[0].Reason, next.Conditions[0].Message = api.ReasonUnhealthy, summary.Problem
	}
	if !equality.Semantic.DeepEqual(next, p.stored) {
		p.writes++
		text, err := json.Marshal(next)
		want.NoError(p.t, err)
		p.stored = api.ControlPlaneStatus{}
		want.NoError(p.t, json.Unmarshal(text, &p.stored))
	}
	return err
}

func (p *plane) problem() string { return p.stored.Conditions[0].Message }

func TestOnlyWhatMattersIsWritten(t *testing.T) {
	warn := func(text string) func(*status.Report) { return func(r *status.Report) { r.Warnings[0] = text } }
	const warning = "The ca expires at 2031-01-01T00:00:00Z (in %s). It is %s MiB of 9 MiB, on %s, after %s: read tcp 10.0.0.1:%d->x"
	for name, test := range map[string]struct {
		change func(*status.Report)
		writes int
	}{
		"a little more data":     {func(r *status.Report) { r.Storage.UsedBytes += 99 * mebibyte }, 0},
		"a twentieth more data":  {func(r *status.Report) { r.Storage.UsedBytes += 101 * mebibyte }, 1},
		"a little less memory":   {func(r *status.Report) { r.Memory.UsedBytes -= 24 * mebibyte }, 0},
		"much less memory":       {func(r *status.Report) { r.Memory.UsedBytes -= 26 * mebibyte }, 1},
		"a pool that breathes":   {func(r *status.Report) { r.Storage.VolumeBytes -= mebibyte }, 0},
		"a larger volume":        {func(r *status.Report) { r.Storage.VolumeBytes, r.Storage.VolumeFreeBytes = 9<<30, 7<<30 }, 1},
		"a node that fails":      {func(r *status.Report) { r.Nodes[0].Ready = false }, 1},
		"a tunnel":               {func(r *status.Report) { r.Nodes[0].Tunnel = true }, 0},
		"a backup":               {func(r *status.Report) { r.Backups.Disk.Last.Time = noon.Add(time.Hour) }, 1},
		"a verification":         {func(r *status.Report) { r.Backups.Verification.Last = noon }, 1},
		"a renewal":              {func(r *status.Report) { r.Credentials[1].Expires = noon.AddDate(1, 0, 0) }, 1},
		"a warning's figures":    {warn(fmt.Sprintf(warning, "2d3h", "8.25", "worker-1", "1m5.5s", 2)), 0},
		"a warning's subject":    {warn(fmt.Sprintf(warning, "3d", "7.5", "worker-2", "25s", 1)), 1},
		"a warning less":         {func(r *status.Report) { r.Warnings = nil }, 1},
		"a problem that ages":    {func(r *status.Report) { r.Components[1].Reason = "silent for 1h0m3s; 2 of 3 members" }, 0},
		"a problem that worsens": {func(r *status.Report) { r.Components[1].Reason = "silent for 25s; 1 of 3 members" }, 1},
		"a recovery":             {func(r *status.Report) { r.Healthy = true }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			p, report := newPlane(t, 1), healthyReport()
			report.Warnings = []string{fmt.Sprintf(warning, "3d", "7.5", "worker-1", "25s", 1)}
			fail(&report, "silent for 25s; 2 of 3 members")
			p.hear(report)
			want.Equal(t, strings.Contains(p.stored.Server.Warnings[0], "00Z. It is 7.5 MiB"), true)
			test.change(&report)
			p.hear(report)
			p.hear(report)
			want.Equal(t, p.writes-1, test.writes)
		})
	}
}

func TestABackupCountsOnceItIsInTheBucket(t *testing.T) {
	p, report := newPlane(t, 1), healthyReport()
	report.Backups.S3 = &status.BackupDestination{}
	p.hear(report)
	want.Equal(t, p.stored.Server.Backups.LastTaken.IsZero(), true)

	report.Backups.S3.Last = &status.Backup{Time: noon.AddDate(0, -1, 0)}
	p.hear(report)
	want.Equal(t, p.stored.Server.Backups.LastTaken.UTC(), noon.AddDate(0, -1, 0))
}

func TestSlowGrowthIsFollowed(t *testing.T) {
	p, report := newPlane(t, 1), healthyReport()
	for report.Storage.UsedBytes = 0; report.Storage.UsedBytes < 2000*mebibyte; report.Storage.UsedBytes += mebibyte {
		p.hear(report)
		if lag := report.Storage.UsedBytes - p.stored.Server.Database.UsedBytes; lag > 100*mebibyte {
			t.Fatalf("the status lags by %d bytes", lag)
		}
	}
	if p.writes > 25 {
		t.Errorf("that took %d writes", p.writes)
	}
}

// threeReplicas returns reports that differ in all that a replica has for itself. The second is unhealthy.
func threeReplicas(named bool) (reports [3]status.Report) {
	for i := range reports {
		r := healthyReport()
		r.Memory.UsedBytes += int64(i) * 100 * mebibyte
		r.Storage.VolumeFreeBytes += int64(i) << 30
		r.Credentials[1].Expires = noon.Add(time.Duration(i) * time.Minute)
		r.Warnings = []string{"shared", fmt.Sprint("of replica ", i)}
		r.Credentials = append(r.Credentials, status.Credential{Name: "loopback", Created: noon.Add(time.Duration(i) * time.Second)})
		if named {
			r.Replica, r.Credentials[3].Created = fmt.Sprint("acme-", i), noon
		}
		reports[i] = r
	}
	fail(&reports[1], "it has stopped")
	return reports
}

func TestReplicasThatAnswerInTurnCauseNoWrites(t *testing.T) {
	for _, named := range []bool{true, false} {
		p, reports := newPlane(t, 3), threeReplicas(named)
		for _, report := range reports {
			p.hear(report)
		}
		server := p.stored.Server
		want.Equal(t, server.Memory.UsedBytes, 400*mebibyte)
		want.Equal(t, server.Volume.UsedBytes, 2<<30)
		want.Equal(t, server.NextExpiry.Time.UTC(), noon)
		want.Equal(t, server.Warnings, []string{"shared", "of replica 0", "of replica 1", "of replica 2"})
		want.Equal(t, p.problem(), "unhealthy: sidecar (it has stopped)")

		p.writes = 0
		for i, turn := range strings.Repeat("0122100021", 10) {
			if i == 50 {
				p.tracker = Tracker{} // the operator restarts
			}
			p.hear(reports[turn-'0'])
		}
		want.Equal(t, p.writes, 0)

		reports[1].Healthy = true
		p.hear(reports[1])
		want.Equal(t, p.problem(), "")
	}
}

func TestAReplicaIsForgotten(t *testing.T) {
	p, reports := newPlane(t, 3), threeReplicas(true)
	p.hear(reports[1])
	for range keptFor - 1 {
		p.hear(reports[0])
	}
	want.Equal(t, p.problem() != "", true)
	p.hear(reports[0])
	want.Equal(t, p.problem(), "")

	p.hear(reports[1])
	p.stored.ReadyReplicas = new(int32(2)) // its pod may be the one that has gone
	p.hear(reports[0])
	want.Equal(t, p.problem(), "")
}

func TestAServerIsAskedOnceInAnIntervalUnlessItsPodsChange(t *testing.T) {
	p := newPlane(t, 1)
	p.hear(healthyReport())
	want.NoError(t, p.probe(reply(""), time.Hour))
	p.stored.Image = "another"
	want.Error(t, p.probe(reply(""), time.Hour), "no answer")
	want.Equal(t, p.stored.Server.Version, "v2")
	p.hear(healthyReport())
	want.Equal(t, p.writes, 1)
}

func TestOneSilentReplicaOfThreeIsNotHiddenByTheOthers(t *testing.T) {
	p := newPlane(t, 3)
	const healthy = reply(`{"healthy": true, "components": [{}]}`)
	for _, server := range []reply{"", healthy, healthy, "", healthy, healthy} {
		want.Error(t, p.probe(server, 0), "no answer")
	}
	want.NoError(t, p.probe(healthy, 0))
}

func TestNodesThatNeedAttentionComeFirst(t *testing.T) {
	report := healthyReport()
	for i := range 30 {
		report.Nodes = append(report.Nodes, status.Node{Name: fmt.Sprint("n", i), Ready: true, KubeletVersion: "v1.37.10"})
	}
	report.Nodes = append(report.Nodes, status.Node{Name: "old", Ready: true, KubeletVersion: "v1.37.9"},
		status.Node{Name: "down", KubeletVersion: "v1.37.10"}, status.Node{Name: "new"})
	nodes := summarize(report).Nodes
	want.Equal(t, [3]int{int(nodes.Total), int(nodes.Ready), len(nodes.Items)}, [3]int{34, 32, 20})
	want.Equal(t, fmt.Sprint(nodes.Versions), "[{v1.37.0 1} {v1.37.9 1} {v1.37.10 31}]")
	want.Equal(t, fmt.Sprint(nodes.Items[:4]), "[{new false } {down false v1.37.10} {a true v1.37.0} {old true v1.37.9}]")
}

func TestAServerOfTheFirstReleaseHasNoMemoryOrVolume(t *testing.T) {
	p := newPlane(t, 1)
	want.NoError(t, p.probe(reply(`{"healthy": true, "version": "v1", "components": [{"name": "etcd", "healthy": true}],
		"storage": {"usedBytes": 1, "quotaBytes": 2, "fileBytes": 3, "volumeFreeBytes": 4},
		"snapshots": {"intervalSeconds": 0, "disk": {}}, "credentials": [{"name": "loopback", "expires": "9999-12-31T23:59:59Z"}],
		"rotations": [], "nodes": [], "warnings": []}`), 0))
	want.Equal(t, p.stored.Server, api.ServerStatus{Version: "v1", Database: api.Usage{UsedBytes: 1, LimitBytes: 2}})
}

func TestAnswersThatAreNoReport(t *testing.T) {
	for answer, problem := range map[string]string{
		"<html>": "not a report",
		"{}":     "not a report",
		`{"nodes": [` + strings.Repeat("{},", maxReportObjects) + `{}]}`:     "too many items",
		`{"warnings": [` + strings.Repeat(`"",`, 2*maxReportValues) + `""]}`: "too many items",
	} {
		want.Error(t, newPlane(t, 1).probe(reply(answer), 0), problem)
	}
}

func TestAVerificationIsOverdueUntilAnyReplicaReportsANewOne(t *testing.T) {
	p := newPlane(t, 3)
	hear := func(replica string, verification status.Verification) bool {
		report := healthyReport()
		report.Replica, report.Backups.Verification = replica, verification
		p.hear(report)
		return p.stored.Server.Backups.VerificationOverdue
	}
	want.Equal(t, hear("a", status.Verification{IntervalSeconds: 60}), false)
	want.Equal(t, hear("b", status.Verification{IntervalSeconds: 60, Overdue: true}), true)
	want.Equal(t, hear("c", status.Verification{IntervalSeconds: 60, Last: noon}), false)
	want.Equal(t, hear("a", status.Verification{IntervalSeconds: 60, Last: noon, Overdue: true}), true)
}
