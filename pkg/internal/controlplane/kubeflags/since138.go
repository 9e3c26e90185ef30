//go:build kubernetes1.38

package kubeflags

import (
	"k8s.io/apiserver/pkg/util/feature"
	featuremetrics "k8s.io/component-base/metrics/prometheus/feature"
)

func addGateMetrics() { feature.DefaultMutableFeatureGate.AddMetrics(featuremetrics.RecordFeatureInfo) }
