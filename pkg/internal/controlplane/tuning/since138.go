//go:build kubernetes1.38

package tuning

import (
	"k8s.io/kubernetes/pkg/controller/validatingadmissionpolicystatus"
)

var newUpstreamPolicyStatusController = validatingadmissionpolicystatus.NewController
