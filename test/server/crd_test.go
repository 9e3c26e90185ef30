package server

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

// If upstream's CRD finalizer lost track of a CRD, it would find it again only after this test has timed out.
func TestCRDsThatWereNeverUsedAreDeletedPromptly(t *testing.T) {
	t.Parallel()
	api := localserver.Start(t).Admin(t).RESTClient()
	const count, prefix = 40, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets."
	group := func(number int) string { return fmt.Sprint("group", number, ".test") }
	for number := range count {
		must(t, api.Patch(types.ApplyPatchType).AbsPath(prefix+group(number)).Param("fieldManager", "test").
			Body([]byte(strings.ReplaceAll(widgets, "example.test", group(number)))).Do(t.Context()).Error())
	}
	for number := range count {
		eventually(t, "the CRD to be served", func() error {
			return api.Get().AbsPath("/apis", group(number), "v1").Do(t.Context()).Error()
		})
		must(t, api.Delete().AbsPath(prefix+group(number)).Do(t.Context()).Error())
	}
	for number := range count {
		eventually(t, "the CRD to go", func() error {
			err := api.Get().AbsPath(prefix + group(number)).Do(t.Context()).Error()
			return unless(apierrors.IsNotFound(err), "%s is still there: %v", group(number), err)
		})
	}
}
