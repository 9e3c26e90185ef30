package planes

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// RolloutManifest returns the manifest of a NacelleRollout. spec is YAML in flow style, without the outer braces.
func RolloutManifest(name, spec string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: NacelleRollout\nmetadata: {name: %s}\nspec: {%s}", api.GroupVersion, name, spec)
}

// SetRollout creates a rollout, or replaces the fields of its spec that the test set before.
func (v *View) SetRollout(name, spec string, args ...any) {
	v.T.Helper()
	v.Must("%s", RolloutManifest(name, fmt.Sprintf(spec, args...)))
}

// ExpectRollout waits until the Progressing condition of a rollout's current generation has the reason, and the rollout's message
// contains part.
func (v *View) ExpectRollout(name, reason, part string) *api.NacelleRollout {
	v.T.Helper()
	var rollout *api.NacelleRollout
	v.Await(fmt.Sprintf("rollout %s to be %s with %q", name, reason, part), func() error {
		rollout = &api.NacelleRollout{}
		if err := v.Read(name, rollout); err != nil {
			return err
		}
		found := meta.FindStatusCondition(rollout.Status.Conditions, api.RolloutConditionProgressing)
		if found == nil || found.ObservedGeneration != rollout.Generation || found.Reason != reason ||
			!strings.Contains(rollout.Status.Message, part) {
			return fmt.Errorf("it has %+v", rollout.Status)
		}
		return nil
	})
	return rollout
}
