package openapi

import (
	"fmt"
	"net/http"

	"github.com/emicklei/go-restful/v3"
	"k8s.io/kube-openapi/pkg/aggregator"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// V2Path has the one spec of all APIs.
const V2Path = "/openapi/v2"

// NoV2 is what the built-in APIs tell upstream's aggregator, which would keep their spec for ever.
func NoV2(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", formatJSON)
	_, _ = w.Write([]byte(`{"swagger":"2.0","paths":{}}`))
}

// V2 adds the built-in APIs to the aggregator's spec, which has CRDs and aggregated APIs.
type V2 struct {
	Aggregator http.Handler
	Config     *common.Config
	// BuiltIn is called at requests, so the server needn't exist before.
	BuiltIn func() []*restful.WebService

	shelf shelf
	// othersTag is the ETag of the aggregator's spec that the shelf's documents were made with.
	othersTag string
}

func (v *V2) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if format := negotiate(w, r, "v2"); format != "" {
		found, err := v.current(r, format)
		answer(w, r, found, err)
	}
}

func (v *V2) current(r *http.Request, format string) (*document, error) {
	v.shelf.Lock()
	defer v.shelf.Unlock()
	header := http.Header{"Accept": {formatJSON}}
	if v.shelf.byFormat[format] != nil {
		header.Set("If-None-Match", v.othersTag)
	}
	others := ask(v.Aggregator, r, header)
	if code := others.RespCode(); code != http.StatusOK && code != http.StatusNotModified {
		return nil, fmt.Errorf("the spec of CRDs and aggregated APIs: status %d", code)
	}
	if tag := others.Header().Get("Etag"); tag != v.othersTag {
		v.othersTag, v.shelf.byFormat = tag, nil
	}
	return v.shelf.get(r, format, func() (http.Handler, error) { return v.merge(others.Data()) })
}

func (v *V2) merge(othersJSON []byte) (http.Handler, error) {
	var others spec.Swagger
	if err := others.UnmarshalJSON(othersJSON); err != nil {
		return nil, err
	}
	config := *v.Config // the builder leaves a reference to all that it made in it
	merged, err := builder.BuildOpenAPISpecFromRoutes(restfuladapter.AdaptWebServices(v.BuiltIn()), &config)
	if err != nil {
		return nil, err
	}
	merged.Definitions = handler.PruneDefaults(merged.Definitions)
	// Definitions count as the same only if they are deeply equal, and the others' have been through JSON.
	encoded, err := merged.MarshalJSON()
	if err != nil {
		return nil, err
	}
	merged = &spec.Swagger{}
	if err := merged.UnmarshalJSON(encoded); err != nil {
		return nil, err
	}
	if err := aggregator.MergeSpecsIgnorePathConflictRenamingDefinitionsAndParameters(merged, &others); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	handler.NewOpenAPIService(merged).RegisterOpenAPIVersionedService(V2Path, mux)
	return mux, nil
}
