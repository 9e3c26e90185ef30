package apiserver

import (
	"errors"
	"reflect"

	"github.com/emicklei/go-restful/v3"
)

// dropRoutePatterns frees 5 MiB. go-restful compiles a regular expression for each
// route, which only its JSR 311 router reads, and Kubernetes uses the other.
func dropRoutePatterns(services []*restful.WebService) error {
	field, exists := reflect.TypeFor[restful.Route]().FieldByName("pathExpr")
	for _, service := range services {
		routes := reflect.ValueOf(service).Elem().FieldByName("routes")
		if !exists || !routes.IsValid() || routes.Type() != reflect.TypeFor[[]restful.Route]() {
			return errors.New("this version of go-restful keeps its routes in another way")
		}
		for index := range routes.Len() {
			reflect.NewAt(field.Type, routes.Index(index).FieldByIndex(field.Index).Addr().UnsafePointer()).Elem().SetZero()
		}
	}
	return nil
}
