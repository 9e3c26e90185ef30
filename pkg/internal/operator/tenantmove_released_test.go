// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package operator

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const placementAnnotation = "nacelle.io/placement"

// fakeServer stands for a tenant's server. It answers every request with its state of the move.
type fakeServer struct {
	*httptest.Server
	state atomic.Pointer[moveproto.State]
}

func startFakeServer(t *testing.T) *fakeServer {
	s := &fakeServer{}
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := json.NewEncoder(w).Encode(s.state.Load()); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *fakeServer) address() string { return s.Listener.Addr().String() }

// kubeconfigSecret returns the Secret that the server's sidecar would publish.
func (s *fakeServer) kubeconfigSecret(t *testing.T) *corev1.Secret {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	kubeconfig, err := remote.Credential{Server: s.URL, CA: string(ca), Token: "unused"}.Kubeconfig(acme.Name)
	want.NoError(t, err)
	return &corev1.Secret{ObjectMeta: tenantMeta("ncp-acme-kubeconfig"), Data: map[string][]byte{"kubeconfig": kubeconfig}}
}

// planeWithRecord returns a control plane that has the placement annotation, and is stored in a fake cluster.
func planeWithRecord(t *testing.T, annotation string, spec api.ControlPlaneSpec) *controlPlane {
	object := &api.NacelleControlPlane{Spec: spec}
	object.Namespace, object.Name = acme.Namespace, acme.Name
	object.Annotations = map[string]string{placementAnnotation: annotation}
	scheme := runtime.NewScheme()
	want.NoError(t, api.AddToScheme(scheme))
	management := fake.NewClientBuilder().WithScheme(scheme).Build()
	want.NoError(t, management.Create(t.Context(), object))
	record, err := placement.Of(object)
	want.NoError(t, err)
	return &controlPlane{NacelleControlPlane: object, client: management, placement: record}
}

// Each case starts from an annotation that the first release wrote. The move must end with the annotation that the same
// release would have ended it with. Only the target's address and the identity's ID are replaced.
func TestAMoveThatTheReleaseBeganFinishes(t *testing.T) {
	for _, test := range []struct {
		name, from string
		// order is the one that the source's StatefulSet already has, and committed whether it has acted on an order to leave.
		order     moveproto.Role
		committed bool
		to        string
	}{
		{"before the target exists", "preparing", "", false, "completed"},
		{"with a record that is older than the order", "preparing", moveproto.Leave, false, "completed"},
		{"before the order to leave", "copying", "", false, "completed"},
		{"during the copy", "copying", moveproto.Leave, false, "completed"},
		{"during the source's cleanup", "copying", moveproto.Left, true, "completed"},
		{"before the order to stay", "cancelling", moveproto.Leave, false, "rolled-back"},
		{"after the order to stay", "cancelling", moveproto.Stay, false, "rolled-back"},
		{"when a rollback is too late", "cancelling", moveproto.Leave, true, "completed"},
		{"after a rollback was too late", "switched", moveproto.Stay, true, "completed"},
		{"before the target's cleanup", "cleaning-up", moveproto.Stay, false, "rolled-back"},
	} {
		t.Run(test.name, func(t *testing.T) {
			id, err := identity.New(time.Now())
			want.NoError(t, err)
			sourceServer, targetServer := startFakeServer(t), startFakeServer(t)
			released := func(name string) string {
				text, err := os.ReadFile("placement/testdata/released/" + name + ".json")
				want.NoError(t, err)
				replacer := strings.NewReplacer("target.test:6443", targetServer.address(), "IDENTITY", id.ID)
				return replacer.Replace(strings.TrimSpace(string(text)))
			}
			plane := planeWithRecord(t, released(test.from), api.ControlPlaneSpec{
				Hosting: &api.Hosting{KubeconfigSecret: api.SecretKey{Name: "target", Key: "value"}},
				Move:    api.TenantMove{Address: targetServer.address(), Timeout: "876000h"}, // the records are old
				Hosted:  api.HostedSpec{TenantValues: api.TenantValues{Image: "example.test/nacelle:1", Endpoint: sourceServer.address()}},
			})

			move, arrive := *plane.placement.Move, moveproto.Order{ID: "MOVE", Role: moveproto.Arrive}
			source := siteWith(t, identitySecret(t, id), readyStatefulSet(sourceServer.address(), 3), sourceServer.kubeconfigSecret(t))
			target := siteWith(t)
			if test.from != "preparing" || test.order != "" {
				target = siteWith(t, identitySecret(t, id), readyStatefulSet(sourceServer.address(), 1))
				want.NoError(t, target.SetOrder(t.Context(), arrive, nil))
			}
			if test.order != "" {
				order := moveproto.Order{ID: move.ID, Role: test.order}
				want.NoError(t, order.Peer.UnmarshalText([]byte(targetServer.address())))
				want.NoError(t, source.SetOrder(t.Context(), order, new(int32(1))))
			}

			// Each round is one reconciliation. The servers see their orders, and make progress, only between the rounds.
			committed, serving := test.committed, false
			for round := 0; plane.placement.Move != nil; round++ {
				if round == 5 {
					t.Fatalf("the move is stuck in phase %s: %v", plane.placement.Move.Phase, err)
				}
				sourceState := moveproto.State{Order: source.Order(), Serving: !committed}
				if committed {
					sourceState.LeftBy = move.ID
				}
				sourceServer.state.Store(&sourceState)
				targetServer.state.Store(&moveproto.State{Order: arrive, Serving: serving})

				backend := hostedBackend{plane: plane, cached: &planeCache{}}
				m := tenantMove{hostedBackend: backend, source: moveSide{site: source}, target: moveSide{site: target}}
				_, err = m.advance(t.Context(), *plane.placement.Move, inventory{})
				if err != nil {
					want.Equal(t, condition.Reason(err, ""), api.ReasonMoving)
				}

				serving = committed
				committed = committed || source.Order().Role == moveproto.Leave
				source, target = findTenant(t, source.cluster), findTenant(t, target.cluster)
			}

			want.Equal(t, plane.Annotations[placementAnnotation], released(test.to))
			targetID, err := target.Identity(t.Context())
			want.NoError(t, err)
			completed := test.to == "completed"
			want.Equal(t, target.Exists(), completed)
			want.Equal(t, targetID != nil, completed)
			if completed {
				want.Equal(t, source.Order().Role, moveproto.Left)
				want.Equal(t, source.Replicas(), 1)
			} else {
				want.Equal(t, source.Order(), moveproto.Order{})
				want.Equal(t, source.Replicas(), 3)
			}
		})
	}
}
