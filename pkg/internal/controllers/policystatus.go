package controllers

import (
	"context"
	"sync"
	"weak"

	extensionsscheme "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/scheme"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/validation/spec"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
	"k8s.io/kubernetes/pkg/controller/validatingadmissionpolicystatus"
	"k8s.io/kubernetes/pkg/generated/openapi"
)

// newPolicyChecker is upstream's controller, except that it holds the 6 MiB of definitions only while it checks a policy.
func newPolicyChecker(_ context.Context, shared manager.ControllerContext) (manager.Controller, error) {
	const name = names.ValidatingAdmissionPolicyStatusController
	client, err := shared.NewClient(name)
	if err != nil {
		return nil, err
	}
	schemas := &fleetingSchemas{others: &resolver.ClientDiscoveryResolver{Discovery: client.Discovery()}}
	checker, err := validatingadmissionpolicystatus.NewController(
		shared.InformerFactory.Admissionregistration().V1().ValidatingAdmissionPolicies(),
		client.AdmissionregistrationV1().ValidatingAdmissionPolicies(),
		&validating.TypeChecker{SchemaResolver: schemas, RestMapper: shared.RESTMapper})
	return ownController{name, func(ctx context.Context) {
		checker.Run(ctx, int(shared.ComponentConfig.ValidatingAdmissionPolicyStatusController.ConcurrentPolicySyncs))
	}}, err
}

type fleetingSchemas struct {
	others  resolver.SchemaResolver
	mu      sync.Mutex
	builtIn weak.Pointer[resolver.DefinitionsSchemaResolver]
}

func (f *fleetingSchemas) ResolveSchema(kind schema.GroupVersionKind) (*spec.Schema, error) {
	f.mu.Lock()
	builtIn := f.builtIn.Value()
	if builtIn == nil {
		builtIn = resolver.NewDefinitionsSchemaResolver(openapi.GetOpenAPIDefinitions, scheme.Scheme, extensionsscheme.Scheme)
		f.builtIn = weak.Make(builtIn)
	}
	f.mu.Unlock()
	return builtIn.Combine(f.others).ResolveSchema(kind)
}
