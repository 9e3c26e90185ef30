//go:build kubernetes1.38

package tuning

import (
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kubernetes/pkg/controller/validatingadmissionpolicystatus"
)

var newUpstreamPolicyStatusController = validatingadmissionpolicystatus.NewController

func releaseDefinitions(v3 *common.OpenAPIV3Config) { v3.Definitions = nil }
