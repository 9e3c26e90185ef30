package manifests

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textlist"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// timeToMeasure is how long a node or metrics-server may take to have its first metrics, which need two scrapes.
const timeToMeasure = timeToStart + 30*time.Second

// CheckMetricsServer returns the health of the metrics API, whether Nacelle's metrics-server serves it or the user's.
func CheckMetricsServer(ctx context.Context, client kubernetes.Interface, nodes []*corev1.Node, serverStart time.Time) Health {
	health := Health{Name: "metrics-server"}
	installation, err := FindMetricsInstallation(ctx, client)
	if err != nil {
		health.Problem = readProblem(err)
		return health
	}
	if installation.Theirs != "" {
		health.Note = "your own installation is used (" + installation.Theirs + ")"
	}
	readyAt, found := firstUsable(nodes, isReady)
	if !found {
		return health
	}
	measured, err := measuredNodes(ctx, client)
	if err == nil {
		if installation.Theirs == "" {
			health.Note = unmeasuredNote(nodes, measured)
		}
		return health
	}
	health.Problem = fmt.Errorf("the metrics API doesn't answer: %w", err)
	since := readyAt
	if installation.Theirs == "" && ctx.Err() == nil {
		since, health.Problem = metricsServerProblem(ctx, client, health.Problem)
	}
	// After the server's start, a pod that counts as ready can't be reached until its node's tunnel is back.
	if _, hasNoPod := errors.AsType[noReadyPodError](health.Problem); !hasNoPod && serverStart.After(readyAt) {
		readyAt = serverStart
	}
	health.Starting = !since.IsZero() && min(time.Since(since), time.Since(readyAt)) < timeToMeasure
	return health
}

// measuredNodes asks the metrics API what `kubectl top nodes` asks, and returns the names in the answer.
func measuredNodes(ctx context.Context, client kubernetes.Interface) (map[string]bool, error) {
	list, err := getJSON[metav1.PartialObjectMetadataList](ctx, client, "/apis/"+metricsGroup+"/"+metricsVersion+"/nodes")
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, errors.New("it has the metrics of no node")
	}
	names := map[string]bool{}
	for _, item := range list.Items {
		names[item.Name] = true
	}
	return names, nil
}

// unmeasuredNote names the nodes that should have metrics by now and don't. It is empty if there are none.
func unmeasuredNote(nodes []*corev1.Node, measured map[string]bool) string {
	var names []string
	for _, node := range nodes {
		if !measured[node.Name] && isReady(node) && time.Since(cluster.ReadyCondition(node).LastTransitionTime.Time) > timeToMeasure {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "it has no metrics of " + textlist.FirstFew(names, maxNodesNamed, ", ") +
		"; run `kubectl -n kube-system logs deployment/" + MetricsServerName + "`"
}

// metricsServerProblem returns why Nacelle's metrics-server doesn't answer, or apiErr if it finds no deeper cause.
// since is when the problem began. It is zero if waiting won't help.
func metricsServerProblem(ctx context.Context, client kubernetes.Interface, apiErr error) (since time.Time, err error) {
	since, err = deploymentProblem(ctx, client, MetricsServerName, "--metrics-server=false")
	if err != nil {
		return since, err
	}
	if err := ProbeMetricsServer(ctx, client); err != nil {
		return since, fmt.Errorf("the API server can't reach its pod: %w", err)
	}
	return since, apiErr
}
