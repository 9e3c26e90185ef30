package operator

import (
	"errors"
	"testing"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestABlockedDeletionKeepsNoOldHealth(t *testing.T) {
	plane := &api.NacelleControlPlane{Status: withConditions("Available=True=Available APIReady=True=APIReady Healthy=True=Healthy")}
	status := newStatusBuilder(&controlPlane{NacelleControlPlane: plane}, nil)
	status.setDeleting(errors.New("the hosting cluster doesn't answer"))
	var got []string
	for _, c := range status.Conditions {
		got = append(got, c.Type+"="+string(c.Status))
	}
	want.Equal(t, got, []string{"Available=False", "APIReady=Unknown", "Healthy=Unknown", "Deleting=True"})
}

func TestAControlPlaneThatIsScaledToZeroIsStoppedWhateverItsSpec(t *testing.T) {
	specErr, stopped := errors.New("invalid spec"), errors.New("replicas is 0")
	for replicas, cause := range map[int32]error{0: stopped, 1: specErr} {
		plane := &api.NacelleControlPlane{Spec: api.ControlPlaneSpec{Replicas: &replicas}}
		status := newStatusBuilder(&controlPlane{NacelleControlPlane: plane}, nil)
		status.podProblem = stopped
		want.Error(t, status.whyAPIIsDown(specErr, errors.New("refused")), cause.Error())
	}
}
