package operator

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestWhichVersionsMayFollow(t *testing.T) {
	for name, test := range map[string]struct {
		running, image, chosen string
		remembered             cluster.Minor
		problem                string
	}{
		"a new tenant at an old version":  {image: "v1.37.2", chosen: "1.34"},
		"a new image for the same":        {running: "v1.36.8", image: "v1.37.2", chosen: "1.36"},
		"the former image again":          {running: "v1.36.0", image: "v1.36.8", remembered: 36},
		"the image has a later patch":     {running: "v1.37.3", image: "v1.37.2"},
		"the same, and it is remembered":  {running: "v1.37.3", image: "v1.37.2", remembered: 37},
		"it is remembered":                {running: "v1.34.0", image: "v1.37.2", remembered: 34},
		"it rises by one":                 {running: "v1.34.0", image: "v1.37.2", chosen: "1.35", remembered: 34},
		"it would rise by two":            {running: "v1.34.0", image: "v1.37.2", chosen: "1.36", problem: "v1.36.0 can't follow v1.34.0"},
		"it would fall":                   {running: "v1.37.2", image: "v1.37.2", chosen: "1.36", problem: "v1.36.0 can't follow v1.37.2"},
		"a restore has gone back":         {running: "v1.36.0", image: "v1.37.2", chosen: "1.35", remembered: 35},
		"a replica has risen":             {running: "v1.35.0", image: "v1.37.2", chosen: "1.35", remembered: 36, problem: "v1.36.0;"},
		"the image is too old":            {image: "v1.36.8", chosen: "1.37", problem: "serves 1.33 to 1.36, but not 1.37"},
		"the image is too new to keep it": {running: "v1.34.0", image: "v1.38.0", remembered: 34, problem: "but not 1.34"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := api.ControlPlaneSpec{Version: test.image}
			spec.Hosted.KubernetesVersion = test.chosen
			want.Error(t, checkVersionChange(spec, test.running, test.remembered), test.problem)
		})
	}
}

// Cluster API upgrades workers to the version in the status, and their kubelets must not be newer than the API.
func TestTheStatusHasTheServedVersion(t *testing.T) {
	status := api.ControlPlaneStatus{Version: "v1.36.8", Replicas: new(int32(3)), UpToDateReplicas: new(int32(3))}
	version, counts, err := runningVersions(status, "v1.37.2", "v1.37.2", 36)
	want.NoError(t, err)
	want.Equal(t, version, "v1.36.0")
	want.Equal(t, counts, []api.VersionCount{{Version: "v1.36.0", Replicas: 3}})

	version, _, err = runningVersions(status, "v1.38.0", "v1.38.0-rc.0", 0)
	want.NoError(t, err)
	want.Equal(t, version, "v1.38.0")

	_, _, err = runningVersions(status, "v1.37.3", "v1.37.2", 36)
	want.Error(t, err, "the image holds Kubernetes v1.37.2, not v1.37.3")

	// Cluster API sees an upgrade only while a version in the status is below spec.version.
	version, counts, err = runningVersions(status, "v1.37.2", "v1.37.10", 0)
	want.NoError(t, err)
	want.Equal(t, version, "v1.37.10")
	want.Equal(t, counts, []api.VersionCount{{Version: "v1.37.10", Replicas: 3}})

	_, _, err = runningVersions(status, "v1.36.2", "v1.37.3", 36)
	want.Error(t, err, "the image holds Kubernetes v1.37.3, not v1.36.2")

	status.Conditions = []metav1.Condition{{Type: api.RollingOut, Status: metav1.ConditionTrue}}
	status.UpToDateReplicas = new(int32(1))
	_, counts, err = runningVersions(status, "v1.37.2", "v1.36.8", 36)
	want.NoError(t, err)
	want.Equal(t, counts, []api.VersionCount{{Version: "v1.36.8", Replicas: 2}, {Version: "v1.36.0", Replicas: 1}})
}
