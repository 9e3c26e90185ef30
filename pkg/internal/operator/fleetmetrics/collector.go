// Package fleetmetrics exports the status of control planes and rollouts as Prometheus metrics. It reads the operator's cache
// at each scrape, so a scrape causes no request, and the series of a deleted object end with it.
package fleetmetrics

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
)

// listTimeout limits the wait for a cache that is still being filled.
const listTimeout = 3 * time.Second

// Collector is a runnable for the manager. Only the leader runs it, so each control plane is counted once.
type Collector struct {
	Cache cache.Cache
	// Manages reports whether an object is this operator's.
	Manages func(client.Object) bool
}

// Start adds the metrics to those that the manager serves.
func (c Collector) Start(ctx context.Context) error {
	if _, err := c.Cache.GetInformer(ctx, &api.NacelleControlPlane{}); err != nil && ctx.Err() == nil {
		return fmt.Errorf("watching control planes for their metrics: %w", err)
	}
	if _, err := c.Cache.GetInformer(ctx, &api.NacelleRollout{}, cache.BlockUntilSynced(false)); err != nil {
		logging.Log().Info("There will be no metrics of rollouts", "err", err)
	}
	return metrics.Registry.Register(c)
}

// Describe sends nothing, which makes this what Prometheus calls an unchecked collector.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector. It leaves out a kind that it can't list.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), listTimeout)
	defer cancel()
	var planes api.NacelleControlPlaneList
	if c.Cache.List(ctx, &planes, client.UnsafeDisableDeepCopy) == nil {
		count := 0
		for i := range planes.Items {
			if plane := &planes.Items[i]; c.Manages(plane) {
				collectPlane(gaugesOf(plane, out), plane)
				count++
			}
		}
		out <- prometheus.MustNewConstMetric(planeCount, prometheus.GaugeValue, float64(count))
	}
	var rollouts api.NacelleRolloutList
	if c.Cache.List(ctx, &rollouts, client.UnsafeDisableDeepCopy) == nil {
		for i := range rollouts.Items {
			if rollout := &rollouts.Items[i]; c.Manages(rollout) {
				collectRollout(gaugesOf(rollout, out), rollout.Status)
			}
		}
	}
}

// newDesc describes a metric of one object, which the labels namespace and name identify.
func newDesc(name, help string, labelNames ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"namespace", "name"}, labelNames...), nil)
}

// gaugeFunc reports one value of an object's gauge.
type gaugeFunc func(desc *prometheus.Desc, value int64, labelValues ...string)

func gaugesOf(object client.Object, out chan<- prometheus.Metric) gaugeFunc {
	return func(desc *prometheus.Desc, value int64, labelValues ...string) {
		labelValues = append([]string{object.GetNamespace(), object.GetName()}, labelValues...)
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labelValues...)
	}
}
