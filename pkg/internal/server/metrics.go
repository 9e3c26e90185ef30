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

var (
	nodeCount       = prometheus.NewDesc("nacelle_nodes", "How many nodes the cluster has.", nil, nil)
	tunnelConnected = prometheus.NewDesc("nacelle_tunnel_connected", "Whether a node's agent is connected to any replica.", []string{"node"}, nil)
	sidecarHealthy  = prometheus.NewDesc("nacelle_sidecar_healthy", "Whether the sidecar is alive, and the last round of each of its duties succeeded.", nil, nil)
)

// gaugeFunc reports one value of a metric.
type gaugeFunc func(desc *prometheus.Desc, value int64, labels ...string)

// metricsHandler serves Kubernetes' registry, etcd's and our own as one.
func (s *server) metricsHandler() http.Handler {
	own := prometheus.NewRegistry()
	own.MustRegister(prometheus.CollectorFunc(s.collect))
	etcd := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := prometheus.DefaultGatherer.Gather()
		// The rest is in Kubernetes' registry too: Go's, the process's, and every custom collector of upstream's.
		return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool {
			prefix, _, _ := strings.Cut(family.GetName(), "_")
			return !slices.Contains([]string{"etcd", "grpc", "os"}, prefix)
		}), err
	})
	return promhttp.HandlerFor(prometheus.Gatherers{legacyregistry.DefaultGatherer, etcd, own}, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

func (s *server) collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	truth := map[bool]int64{true: 1}
	if s.started.Err() != nil {
		return
	}
	s.collectCredentials(gauge)
	gauge(sidecarHealthy, truth[s.sidecarProblem() == nil])
	s.collectStorage(gauge)
	s.collectSnapshots(gauge)
	nodes := s.nodeStatuses()
	gauge(nodeCount, int64(len(nodes)))
	for _, node := range nodes {
		if s.hub != nil {
			gauge(tunnelConnected, truth[node.Tunnel], node.Name)
		}
	}
}
