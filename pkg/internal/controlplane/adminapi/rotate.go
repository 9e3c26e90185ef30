package adminapi

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

const (
	rotationsPerMinute = 20
	// rotateTimeout is longer than the server waits for its sidecar.
	rotateTimeout = 75 * time.Second
)

// rotationOptions has the parameters that each kind of rotation takes. The sidecar decides which requests it allows.
var rotationOptions = map[identity.Kind][]string{
	identity.Certs:             nil,
	identity.CA:                {"overlap", "skipNode"},
	identity.EtcdCA:            nil,
	identity.ServiceAccountKey: {"overlap", "skipPods", "keyType"},
	identity.EncryptionKey:     nil,
	identity.AdminAccess:       nil,
}

// Progress is what one replica knows of a rotation. Both fields are unset if it hasn't heard of the rotation yet.
type Progress struct {
	Running *status.Rotation `json:"running,omitempty"`
	Ended   bool             `json:"ended,omitempty"`
}

// Rotate begins a rotation, or changes the options of the one that is running. It never sends request.CA.
func Rotate(ctx context.Context, client kubernetes.Interface, request rotation.Request) (rotation.Answer, error) {
	query := url.Values{"skipNode": request.SkipNodes}
	if request.Overlap != nil {
		query.Set("overlap", request.Overlap.String())
	}
	if request.SkipPods {
		query.Set("skipPods", "true")
	}
	if request.KeyType != "" {
		query.Set("keyType", string(request.KeyType))
	}
	return send[rotation.Answer](ctx, client,
		call{method: http.MethodPost, path: cluster.RotatePathPrefix + string(request.Kind), query: query, timeout: rotateTimeout})
}

// RotationProgress asks about the rotation for which Rotate returned answer. Any replica may respond.
func RotationProgress(ctx context.Context, client kubernetes.Interface, kind identity.Kind, answer rotation.Answer) (Progress, error) {
	query := url.Values{"id": {answer.RotationID}, "generation": {strconv.FormatInt(answer.Generation, 10)}}
	return send[Progress](ctx, client, call{method: http.MethodGet, path: cluster.RotatePathPrefix + string(kind), query: query})
}

func (s *Server) serveRotate(w http.ResponseWriter, r *http.Request) error {
	request, err := parseRotation(identity.Kind(path.Base(r.URL.Path)), r.URL.Query())
	if err != nil {
		return err
	}
	state, err := s.Run.State()
	if err != nil {
		return err
	}
	if state.Move.Role == moveproto.Leave { // the target has a copy of the identity, which wouldn't get the new keys
		return refuse(http.StatusConflict, "the control plane is being moved to another hosting cluster\nTry again when that has ended")
	}
	if !s.rotations.Allow() {
		return refuse(http.StatusTooManyRequests, "the server takes %d requests for rotations a minute\nTry again later", rotationsPerMinute)
	}
	// A rotation of the admin's kubeconfig cancels this request, which must still be answered.
	answer, err := rotation.Submit(context.WithoutCancel(r.Context()), s.Run, request)
	if answer.Refusal != "" {
		return refusal{http.StatusConflict, err}
	} else if err != nil {
		return err
	}
	return respond(w, answer)
}

func parseRotation(kind identity.Kind, query url.Values) (request rotation.Request, err error) {
	request = rotation.Request{Kind: kind, Remote: true, SkipNodes: query["skipNode"]}
	for _, node := range request.SkipNodes {
		if len(validation.IsDNS1123Subdomain(node)) > 0 {
			return request, refuse(http.StatusBadRequest, "%.300q is not the name of a node", node)
		}
	}
	if query.Has("overlap") {
		request.Overlap = new(time.Duration)
		if *request.Overlap, err = config.Duration(0)(query.Get("overlap")); err != nil {
			return request, refuse(http.StatusBadRequest, "overlap: %w", err)
		}
	}
	if query.Has("skipPods") {
		if request.SkipPods, err = strconv.ParseBool(query.Get("skipPods")); err != nil {
			return request, refuse(http.StatusBadRequest, "skipPods: want true or false")
		}
	}
	if query.Has("keyType") {
		if request.KeyType, err = rotation.ParseKeyType(query.Get("keyType")); err != nil {
			return request, refuse(http.StatusBadRequest, "keyType: %w", err)
		}
	}
	return request, nil
}

// serveProgress tells a rotation that has ended from one that has not reached this replica yet, which the status can't.
func (s *Server) serveProgress(w http.ResponseWriter, r *http.Request) error {
	rotationID := r.URL.Query().Get("id")
	generation, err := strconv.ParseInt(r.URL.Query().Get("generation"), 10, 64)
	if err != nil {
		return refuse(http.StatusBadRequest, "generation: want a number")
	}
	for _, running := range s.ListRotations() {
		if running.ID == rotationID {
			return respond(w, Progress{Running: &running})
		}
	}
	id, err := backup.ReadIdentity(s.Run)
	if err != nil {
		return err
	}
	isRunning := slices.ContainsFunc(id.Rotations, func(r identity.Rotation) bool { return r.ID == rotationID })
	return respond(w, Progress{Ended: id.Generation >= generation && !isRunning})
}
