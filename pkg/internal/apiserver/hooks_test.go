package apiserver

import (
	"errors"
	"testing"

	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/pkg/api/legacyscheme"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// Upstream would end this process at the first failure.
func TestAFailedHookIsRunAgain(t *testing.T) {
	config := genericserver.NewConfig(legacyscheme.Codecs)
	config.ExternalAddress, config.LoopbackClientConfig = "localhost:443", &rest.Config{}
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	server, err := config.Complete(nil).New("test", genericserver.NewEmptyDelegate())
	want.NoError(t, err)
	tries, succeeded := 0, make(chan int)
	want.NoError(t, server.AddPostStartHook("flaky", func(genericserver.PostStartHookContext) error {
		if tries++; tries < 3 {
			return errors.New("etcd is away")
		}
		succeeded <- tries
		return nil
	}))
	want.NoError(t, makeHooksPatient(server))
	server.RunPostStartHooks(t.Context())
	want.Equal(t, <-succeeded, 3)
}
