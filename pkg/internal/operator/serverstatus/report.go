// Package serverstatus turns the reports of a tenant's servers into status.server and the Healthy condition.
//
// A tenant may choose its image, so nothing in a report is trusted. The result also stays the same from one probe to the next
// unless something that matters has changed, because every change is a write.
package serverstatus

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// These limit a report. One of 5,000 nodes has about 600 KB. The counts limit the memory that decoding takes, which for a list
// of empty items is many times its size.
const (
	maxReportBytes   = 4 << 20
	maxReportObjects = 20_000
	maxReportValues  = 150_000
)

// These limit what goes into the status.
const (
	maxNodes        = 20
	maxNodeVersions = 10
	maxWarnings     = 10
	maxVersionBytes = 64
	maxNameBytes    = 253
	maxWarningBytes = 500
	maxProblemBytes = 1000
	// maxNumber is small enough to survive a JSON patch, which may hold a number as a float.
	maxNumber = 1 << 50
)

// Server is a connection to a tenant's API.
type Server interface {
	// Read returns the answer at a path. It fails if that is longer than limit, or takes too long.
	Read(ctx context.Context, path string, limit int64) ([]byte, error)
}

// Summary is the part of a report that goes into a control plane's status.
type Summary struct {
	api.ServerStatus
	// Problem says why the control plane is unhealthy. It is empty if it is healthy.
	Problem string
}

// Fetch asks a server for its report, and refuses one that is too large.
func Fetch(ctx context.Context, server Server) (report status.Report, err error) {
	text, err := server.Read(ctx, cluster.StatusPath, maxReportBytes)
	if err != nil {
		return report, err
	}
	if bytes.Count(text, []byte("{")) > maxReportObjects || bytes.Count(text, []byte(",")) > maxReportValues {
		return report, errors.New("the answer has too many items")
	}
	if json.Unmarshal(text, &report) != nil || len(report.Components) == 0 {
		return report, errors.New("the answer is not a report of Nacelle's")
	}
	return report, nil
}

// replicaOf returns a text that tells a tenant's replicas apart.
func replicaOf(report status.Report) string {
	if report.Replica != "" {
		return clean(report.Replica, maxNameBytes)
	}
	// An older server doesn't name itself, but it creates this certificate when it starts.
	for _, credential := range report.Credentials {
		if credential.Name == "loopback" {
			return credential.Created.UTC().Format(time.RFC3339)
		}
	}
	return ""
}

func summarize(report status.Report) Summary {
	storage, backups := report.Storage, report.Backups
	summary := Summary{ServerStatus: api.ServerStatus{
		Version:  clean(report.Version, maxVersionBytes),
		Nodes:    summarizeNodes(report.Nodes),
		Database: usage(storage.UsedBytes, storage.QuotaBytes),
		Memory:   usage(report.Memory.UsedBytes, report.Memory.LimitBytes),
		Backups: api.BackupsStatus{
			IntervalSeconds:       number(backups.IntervalSeconds),
			VerifyIntervalSeconds: number(backups.Verification.IntervalSeconds),
			LastVerified:          moment(backups.Verification.Last),
			VerificationOverdue:   backups.Verification.Overdue,
		},
	}}
	if size := number(storage.VolumeBytes); size > 0 {
		summary.Volume = usage(size-number(storage.VolumeFreeBytes), size)
	}
	// Where there is a bucket, a backup on the volume must not hide that none gets there.
	if last := cmp.Or(backups.S3, &backups.Disk).Last; last != nil {
		summary.Backups.LastTaken = moment(last.Time)
	}
	for _, credential := range report.Credentials {
		expiry := api.Expiry{Credential: clean(credential.Name, maxNameBytes), Time: moment(credential.Expires)}
		summary.NextExpiry = sooner(summary.NextExpiry, expiry)
	}
	for _, warning := range report.Warnings[:min(len(report.Warnings), maxWarnings)] {
		summary.Warnings = addWarning(summary.Warnings, clean(warning, maxWarningBytes))
	}
	if !report.Healthy {
		summary.Problem = describeProblem(status.Unhealthy(report.Components))
	}
	return summary
}

func describeProblem(unhealthy []status.Component) string {
	const maxReasonBytes = 400 // so that one long reason doesn't hide the others
	for i, component := range unhealthy {
		unhealthy[i].Reason = clean(component.Reason, maxReasonBytes)
	}
	return clean("unhealthy: "+cmp.Or(status.Summarize(unhealthy), "the server gives no reason"), maxProblemBytes)
}

func summarizeNodes(nodes []status.Node) api.NodesStatus {
	summary := api.NodesStatus{Total: int32(len(nodes))}
	items, counts := make([]api.NodeStatus, len(nodes)), map[string]int32{}
	for i, node := range nodes {
		items[i] = api.NodeStatus{Name: node.Name, Ready: node.Ready, Version: clean(node.KubeletVersion, maxVersionBytes)}
		counts[items[i].Version]++
		if node.Ready {
			summary.Ready++
		}
	}

	parsed := map[string]*utilversion.Version{}
	for version := range counts {
		parsed[version] = utilversion.MajorMinor(0, 0)
		if valid, err := utilversion.ParseGeneric(version); err == nil {
			parsed[version] = valid
		}
	}
	byAge := func(a, b string) int {
		return cmp.Or(slices.Compare(parsed[a].Components(), parsed[b].Components()), strings.Compare(a, b))
	}
	for _, version := range slices.SortedFunc(maps.Keys(counts), byAge) {
		if version != "" && len(summary.Versions) < maxNodeVersions { // a Node has no version until its kubelet reports
			summary.Versions = append(summary.Versions, api.NodeVersionCount{Version: version, Nodes: counts[version]})
		}
	}

	readyLast := map[bool]int{true: 1}
	slices.SortFunc(items, func(a, b api.NodeStatus) int {
		return cmp.Or(readyLast[a.Ready]-readyLast[b.Ready], byAge(a.Version, b.Version), strings.Compare(a.Name, b.Name))
	})
	for _, item := range items[:min(len(items), maxNodes)] {
		item.Name = clean(item.Name, maxNameBytes)
		summary.Items = append(summary.Items, item)
	}
	return summary
}

func number(n int64) int64 { return min(max(n, 0), maxNumber) }

func usage(used, limit int64) api.Usage {
	return api.Usage{UsedBytes: number(used), LimitBytes: number(limit)}
}

// moment returns a time as the API server would store it. It returns zero for a time that the API server might refuse, and
// for the year 9999, by which X.509 means "never".
func moment(t time.Time) metav1.Time {
	if year := t.UTC().Year(); year < 1970 || year >= 9999 {
		return metav1.Time{}
	}
	return metav1.NewTime(t.UTC().Truncate(time.Second))
}

func later(a, b metav1.Time) metav1.Time {
	if b.After(a.Time) {
		return b
	}
	return a
}

// sooner returns the credential that expires first. One without a time never expires.
func sooner(a, b api.Expiry) api.Expiry {
	isSooner := cmp.Or(b.Time.Compare(a.Time.Time), strings.Compare(b.Credential, a.Credential)) < 0
	if !b.Time.IsZero() && (a.Time.IsZero() || isSooner) {
		return b
	}
	return a
}
