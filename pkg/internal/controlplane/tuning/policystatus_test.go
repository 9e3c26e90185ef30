package tuning

import (
	"testing"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	"k8s.io/controller-manager/pkg/clientbuilder"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestPolicyStatusController(t *testing.T) {
	factory := informers.NewSharedInformerFactory(fake.NewClientset(), 0)
	for name, test := range map[string]struct {
		factory         informers.SharedInformerFactory
		enabled, wantOK bool
		fallback        string
	}{
		"it applies":                      {factory: factory, enabled: true, wantOK: true},
		"tuning is off":                   {factory: factory},
		"the context lacks what it needs": {enabled: true, fallback: "panic"},
	} {
		t.Run(name, func(t *testing.T) {
			tuner := newTestTuner(test.enabled)
			_, ok := tuner.PolicyStatusController(t.Context(), manager.ControllerContext{
				ClientBuilder:   clientbuilder.SimpleControllerClientBuilder{ClientConfig: &rest.Config{}},
				InformerFactory: test.factory,
			})
			want.Equal(t, ok, test.wantOK)
			tuner.wantFallback(t, test.fallback)
		})
	}
}
