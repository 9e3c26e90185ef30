// Package adminapi implements the paths through which a cluster's admin saves a backup, issues and revokes users'
// kubeconfigs, and rotates credentials, without access to the server's machine. Each file has a handler and its client.
//
// RBAC authorizes the paths as non-resource URLs. Whatever changes something or gives away a key is a POST, so that a
// role that may get every path can't do it. The arguments are in the URL, which the audit log records even for a request
// that RBAC refuses.
//
// Whoever runs the server need not trust the admin, who can impersonate any user and have any CSR approved. So no handler
// decides by the request's user, and none gives out a key or a certificate that would make the admin irrevocable, unless
// AllowBackups is set.
package adminapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/revocation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

const (
	// maxBody limits a request's body, which is a public key or a certificate.
	maxBody = 16 << 10
	// etcdTimeout limits how long a handler waits for etcd, which may have no quorum.
	etcdTimeout = 8 * time.Second
	// serialAnnotation is the audit annotation with the serial number of the certificate that was issued or revoked.
	serialAnnotation = "nacelle.io/serial"
)

// Server serves the paths in one replica.
type Server struct {
	Run rundir.Dir
	// AdminKubeconfig is the path of the admin's kubeconfig, from which a user's gets its address and CAs.
	AdminKubeconfig string
	// MaxLifetime limits the lifetime of a user's certificate.
	MaxLifetime  time.Duration
	Revocations  *revocation.Store
	Backups      backup.RunningServer
	AllowBackups bool
	// ListRotations returns the running rotations, as the status has them.
	ListRotations func() []status.Rotation

	// sending is held while a backup is sent.
	sending sync.Mutex
	// rotations limits the requests for rotations, each of which writes the identity.
	rotations *rate.Limiter
}

// Handlers returns the handlers by path. Call it only once.
func (s *Server) Handlers() map[string]http.Handler {
	s.rotations = rate.NewLimiter(rate.Every(time.Minute/rotationsPerMinute), rotationsPerMinute)
	handlers := map[string]http.Handler{
		cluster.SnapshotPath:   methods{http.MethodPost: {serve: s.serveBackup}},
		cluster.KubeconfigPath: methods{http.MethodPost: {s.serveKubeconfig, []string{"user", "group", "ttl"}}},
		cluster.RevocationsPath: methods{
			http.MethodGet:  {serve: s.serveRevocations},
			http.MethodPost: {s.serveRevoke, []string{"user"}},
		},
	}
	for kind, options := range rotationOptions {
		handlers[cluster.RotatePathPrefix+string(kind)] = methods{
			http.MethodGet:  {s.serveProgress, []string{"id", "generation"}},
			http.MethodPost: {s.serveRotate, options},
		}
	}
	return handlers
}

// methods serves one path.
type methods map[string]struct {
	// serve returns an error only if it hasn't begun to respond.
	serve func(http.ResponseWriter, *http.Request) error
	// parameters are those that the query may have. Ignoring another would do something else than the client asked for.
	parameters []string
}

func (m methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := m.serve(w, r); err != nil {
		code := http.StatusServiceUnavailable
		if refused, ok := errors.AsType[refusal](err); ok {
			code = refused.code
		}
		http.Error(w, err.Error(), code)
	}
}

func (m methods) serve(w http.ResponseWriter, r *http.Request) error {
	method, found := m[r.Method]
	if !found {
		allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
		w.Header().Set("Allow", allowed)
		return refuse(http.StatusMethodNotAllowed, "this path takes only %s", allowed)
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return refusal{http.StatusBadRequest, err}
	}
	for name := range query {
		if !slices.Contains(method.parameters, name) && name != "timeout" { // client-go adds timeout to every request
			return refuse(http.StatusBadRequest, "this server doesn't know the option %.50q", name)
		}
	}
	return method.serve(w, r)
}

// refusal is an error with the HTTP status to respond with.
type refusal struct {
	code int
	error
}

func refuse(code int, format string, args ...any) error {
	return refusal{code, fmt.Errorf(format, args...)}
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if len(body) > maxBody {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the request's body has over %d bytes", maxBody)
	}
	return body, err
}

func respond[T any](w http.ResponseWriter, result T) error {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(result) // fails only if the client has disconnected
	return nil
}
