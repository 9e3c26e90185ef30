package backup

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestTheClientLearnsWhyADownloadWasCut(t *testing.T) {
	for name, c := range map[string]struct{ http2, hasLength bool }{
		"a backup": {true, false}, "a backup over HTTP/1.1": {false, false}, "the database": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if c.hasLength {
					w.Header().Set("Content-Length", "100")
				}
				_, _ = io.WriteString(w, "the start")
				ReportCut(w, errors.New("no room"))
			}))
			server.EnableHTTP2 = c.http2
			server.StartTLS()
			defer server.Close()
			client, err := kubernetes.NewForConfigAndClient(&rest.Config{Host: server.URL}, server.Client())
			want.NoError(t, err)
			response, err := Fetch(t.Context(), client, http.MethodGet, "/")
			want.NoError(t, err)
			defer response.Body.Close()
			_, err = io.ReadAll(response.Body)
			want.Error(t, err, "interrupted by the server: no room")
		})
	}
}
