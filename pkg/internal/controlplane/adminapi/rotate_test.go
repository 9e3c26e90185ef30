package adminapi

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestNoRotationBeginsWhileTheTenantIsMoved(t *testing.T) {
	server := &Server{Run: rundir.Dir(t.TempDir())}
	state := rundir.State{IdentityID: "id", Move: moveproto.Order{ID: "move", Role: moveproto.Leave}}
	want.NoError(t, rundir.WriteJSON(server.Run, rundir.StateFile, state))

	const path = "/nacelle/v1/rotate/encryption-key"
	response := httptest.NewRecorder()
	server.Handlers()[path].ServeHTTP(response, httptest.NewRequest(http.MethodPost, path, nil))
	want.Equal(t, response.Code, http.StatusConflict)
	want.Equal(t, strings.Contains(response.Body.String(), "is being moved"), true)
	_, err := server.Run.Read(rundir.RotationRequest)
	want.Equal(t, errors.Is(err, fs.ErrNotExist), true)
}
