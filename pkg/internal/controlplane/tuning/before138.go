//go:build !kubernetes1.38

package tuning

import (
	"context"

	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	informers "k8s.io/client-go/informers/admissionregistration/v1"
	clients "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kubernetes/pkg/controller/validatingadmissionpolicystatus"
)

func newUpstreamPolicyStatusController(_ context.Context, policies informers.ValidatingAdmissionPolicyInformer,
	client clients.ValidatingAdmissionPolicyInterface, checker *validating.TypeChecker,
) (*validatingadmissionpolicystatus.Controller, error) {
	return validatingadmissionpolicystatus.NewController(policies, client, checker)
}

func releaseDefinitions(v3 *common.OpenAPIV3Config) {
	v3.Definitions = nil
	v3.GetOperationIDAndTagsFromRoute = nil // upstream's builder set this to a closure that also refers to the definitions
}
