//go:build !kubernetes1.38

package kubeflags

import "k8s.io/apiserver/pkg/util/feature"

func addGateMetrics() { feature.DefaultMutableFeatureGate.AddMetrics() }
