package server

import (
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"k8s.io/component-base/metrics/legacyregistry"
)

// newDesc describes a metric that has no constant labels.
func newDesc(name, help string, labelNames ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labelNames, nil)
}

var (
	nodeCount       = newDesc("nacelle_nodes", "How many nodes the cluster has.")
	tunnelConnected = newDesc("nacelle_tunnel_connected", "Whether a node's agent is connected to any replica.", "node")
	sidecarHealthy  = newDesc("nacelle_sidecar_healthy", "Whether the sidecar is alive, and the last run of each of its tasks succeeded.")
)

// gaugeFunc reports one value of a gauge.
type gaugeFunc func(desc *prometheus.Desc, value int64, labelValues ...string)

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// metricsHandler serves the metrics of Kubernetes and of etcd, together with those that collectOwn sends.
func metricsHandler(collectOwn prometheus.CollectorFunc) http.Handler {
	return promhttp.HandlerFor(metricsGatherer(collectOwn), promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

func metricsGatherer(collectOwn prometheus.CollectorFunc) prometheus.Gatherer {
	own := prometheus.NewRegistry()
	own.MustRegister(collectOwn)
	return prometheus.Gatherers{legacyregistry.DefaultGatherer, prometheus.GathererFunc(gatherEtcdMetrics), own}
}

// gatherEtcdMetrics returns etcd's metrics from the default registry. It leaves out the rest, which Kubernetes'
// registry has too: those of the Go runtime, of the process, and of upstream's custom collectors.
func gatherEtcdMetrics() ([]*dto.MetricFamily, error) {
	families, err := prometheus.DefaultGatherer.Gather()
	return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool {
		prefix, _, _ := strings.Cut(family.GetName(), "_")
		return !slices.Contains([]string{"etcd", "grpc", "os"}, prefix)
	}), err
}

// collect sends Nacelle's own metrics. The API server must be running.
func (s *server) collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labelValues ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labelValues...)
	}
	s.collectCredentials(gauge)
	gauge(sidecarHealthy, oneIf(s.sidecarProblem() == nil))
	s.collectStorage(gauge)
	s.collectBackups(gauge)
	s.collectVerification(gauge)
	s.collectControllers(metrics, gauge)
	s.collectAddons(gauge)
	s.collectNodes(gauge)
}

func (s *server) collectNodes(gauge gaugeFunc) {
	nodes := s.nodeStatuses()
	gauge(nodeCount, int64(len(nodes)))
	if s.hub == nil {
		return
	}
	for _, node := range nodes {
		gauge(tunnelConnected, oneIf(node.Tunnel), node.Name)
	}
}
