package upgradecheck

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// inspect builds a Report for a server that builds none: an older Nacelle, or any other Kubernetes.
func inspect(ctx context.Context, client kubernetes.Interface) (Report, error) {
	get := func(path string) ([]byte, error) {
		return client.Discovery().RESTClient().Get().AbsPath(path).DoRaw(ctx)
	}
	body, err := get("/version")
	if err != nil {
		return Report{}, err
	}
	var info version.Info
	if err := json.Unmarshal(body, &info); err != nil || cluster.MinorOf(info.GitVersion) == 0 {
		return Report{}, errors.New("the server doesn't answer /version as Kubernetes does")
	}
	report := NewReport(info.GitVersion, cmp.Or(cluster.MinorOf("v1."+info.EmulationMinor+".0"), cluster.MinorOf(info.GitVersion)))
	metrics, err := get("/metrics")
	if err != nil {
		return Report{}, err
	}
	report.checkMetrics(string(metrics))
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return Report{}, err
	}
	for i := range nodes.Items {
		report.CheckNode(&nodes.Items[i])
	}
	report.Notes = append(report.Notes,
		"Calls that other replicas served, or that came before this one last started. This server keeps no record of them.",
		"Upstream flags, feature gates and stored objects. This server doesn't report them.")
	return report, nil
}

var (
	deprecatedAPISeries = regexp.MustCompile(
		`(?m)^apiserver_requested_deprecated_apis` +
			`\{group="(.*?)",removed_release="(.*?)",resource="(.*?)",subresource=".*?",version="(.*?)"\}`)
	startTimeSeries = regexp.MustCompile(`(?m)^process_start_time_seconds (\S+)`)
)

// checkMetrics adds a finding for each API that the next version removes, and that was called since the server started.
func (r *Report) checkMetrics(metrics string) {
	if match := startTimeSeries.FindStringSubmatch(metrics); match != nil {
		if seconds, err := strconv.ParseFloat(match[1], 64); err == nil {
			r.CallsSince = time.Unix(int64(seconds), 0).UTC()
		}
	}
	for _, match := range deprecatedAPISeries.FindAllStringSubmatch(metrics, -1) {
		group, removed, resource, apiVersion := match[1], match[2], match[3], match[4]
		finding := NewFinding(API, path.Join(group, apiVersion, resource),
			"Kubernetes %s removes this API, and it has been called; move its clients to a newer version", r.Next)
		if removed == r.Next.String() && !slices.Contains(r.Findings, finding) { // each subresource has a series
			r.Findings = append(r.Findings, finding)
		}
	}
}
