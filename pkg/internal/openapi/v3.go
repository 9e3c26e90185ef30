package openapi

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/emicklei/go-restful/v3"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/apiserver/pkg/server/routes"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/handler3"
)

// V3Path has the index, and below it a spec for each version of each group.
const V3Path = "/openapi/v3"

type group struct {
	shelf
	service *restful.WebService
	config  *common.OpenAPIV3Config
	hash    string
}

// InstallV3 serves the specs of the services. Clients keep a spec for as long as the index gives it the same
// hash. Upstream hashes the content, which would have to be built; this hashes the routes, and edition,
// which must name all else that the content depends on.
func InstallV3(paths *mux.PathRecorderMux, services []*restful.WebService, config *common.OpenAPIV3Config, edition string) error {
	index := handler3.OpenAPIV3Discovery{Paths: map[string]handler3.OpenAPIV3DiscoveryGroupVersion{}}
	groups := map[string]*group{}
	for _, service := range services {
		hash := sha256.New()
		fmt.Fprintln(hash, edition)
		for _, route := range service.Routes() {
			fmt.Fprintln(hash, route.Method, route.Path, route.Consumes, route.Produces, len(route.ParameterDocs))
		}
		path := V3Path + service.RootPath()
		groups[path] = &group{service: service, config: config, hash: fmt.Sprintf("%X", hash.Sum(nil))}
		index.Paths[strings.TrimPrefix(service.RootPath(), "/")] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: path + "?hash=" + groups[path].hash}
	}
	encoded, err := json.Marshal(index)
	if err != nil {
		return err
	}
	paths.HandleFunc(V3Path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", formatJSON)
		_, _ = w.Write(encoded)
	})
	paths.HandlePrefix(V3Path+"/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if found := groups[r.URL.Path]; found != nil {
			found.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	return nil
}

func (g *group) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	format := negotiate(w, r, "v3")
	if format == "" {
		return
	}
	switch r.URL.Query().Get("hash") {
	case "":
	case g.hash:
		w.Header().Set("Cache-Control", "public, immutable, max-age=31536000")
	default:
		// Not "moved for good", as another replica may have that hash.
		http.Redirect(w, r, r.URL.Path+"?hash="+g.hash, http.StatusFound)
		return
	}
	found, err := g.current(r, format)
	answer(w, r, found, err)
}

func (g *group) current(r *http.Request, format string) (*document, error) {
	g.Lock()
	defer g.Unlock()
	return g.get(r, format, g.build)
}

// building bounds the memory of a client that fetches all groups at once.
var building = make(chan struct{}, 2)

func (g *group) build() (http.Handler, error) {
	building <- struct{}{}
	defer func() { <-building }()
	served := mux.NewPathRecorderMux("openapi")
	config := *g.config // the builder leaves a reference to all that it made in it
	routes.OpenAPI{V3Config: &config}.InstallV3(restful.NewContainer().Add(g.service), served)
	return served, nil
}
