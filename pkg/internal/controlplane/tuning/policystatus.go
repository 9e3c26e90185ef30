package tuning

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

// PolicyStatusController builds a replacement for upstream's controller that type-checks ValidatingAdmissionPolicies.
// The only difference is that it holds the 6 MiB of OpenAPI definitions only while it checks a policy.
// If ok is false, the caller must build upstream's controller.
func (t *Tuner) PolicyStatusController(ctx context.Context, shared manager.ControllerContext) (controller manager.Controller, ok bool) {
	ok = t.try("on-demand schemas for admission policies", func() (err error) {
		controller, err = newPolicyStatusController(ctx, shared)
		return err
	})
	return controller, ok
}

func newPolicyStatusController(ctx context.Context, shared manager.ControllerContext) (manager.Controller, error) {
	client, err := shared.NewClient(names.ValidatingAdmissionPolicyStatusController)
	if err != nil {
		return nil, err
	}
	schemas := &onDemandSchemas{others: &resolver.ClientDiscoveryResolver{Discovery: client.Discovery()}}
	controller, err := newUpstreamPolicyStatusController(ctx,
		shared.InformerFactory.Admissionregistration().V1().ValidatingAdmissionPolicies(),
		client.AdmissionregistrationV1().ValidatingAdmissionPolicies(),
		&validating.TypeChecker{SchemaResolver: schemas, RestMapper: shared.RESTMapper})
	if err != nil {
		return nil, err
	}
	workers := shared.ComponentConfig.ValidatingAdmissionPolicyStatusController.ConcurrentPolicySyncs
	return policyStatusController{controller, int(workers)}, nil
}

// policyStatusController implements manager.Controller.
type policyStatusController struct {
	controller *validatingadmissionpolicystatus.Controller
	workers    int
}

func (policyStatusController) Name() string { return names.ValidatingAdmissionPolicyStatusController }

func (p policyStatusController) Run(ctx context.Context) { p.controller.Run(ctx, p.workers) }

// onDemandSchemas resolves schemas. It holds those of the built-in kinds through a weak pointer,
// so the garbage collector frees them between uses.
type onDemandSchemas struct {
	// others resolves the kinds that aren't built in.
	others resolver.SchemaResolver

	mu      sync.Mutex
	builtIn weak.Pointer[resolver.DefinitionsSchemaResolver]
}

func (s *onDemandSchemas) ResolveSchema(kind schema.GroupVersionKind) (*spec.Schema, error) {
	s.mu.Lock()
	builtIn := s.builtIn.Value()
	if builtIn == nil {
		builtIn = resolver.NewDefinitionsSchemaResolver(openapi.GetOpenAPIDefinitions, scheme.Scheme, extensionsscheme.Scheme)
		s.builtIn = weak.Make(builtIn)
	}
	s.mu.Unlock()
	return builtIn.Combine(s.others).ResolveSchema(kind)
}
