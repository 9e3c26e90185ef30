package tuning

import (
	"errors"
	"reflect"

	"k8s.io/apiserver/pkg/registry/rest"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kubernetes/pkg/printers"
	printerstorage "k8s.io/kubernetes/pkg/printers/storage"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver/privatefield"
)

// ShrinkAPIGroups frees two things that the built-in API groups hold for no request. Call it before the servers run.
//
//   - The OpenAPI schemas from which their types for server-side apply were built.
//   - Each resource's own copy of the columns that `kubectl get` prints for all resources.
func (t *Tuner) ShrinkAPIGroups(aggregator *genericserver.GenericAPIServer) {
	t.try("shrinking the API groups", func() error {
		builtIn, err := nextServer(aggregator)
		if err != nil {
			return err
		}
		groups, err := installedGroups(builtIn)
		if err != nil {
			return err
		}
		var first *printers.HumanReadableGenerator
		for _, group := range groups {
			group.StaticOpenAPISpec = nil
			for _, generator := range tableGenerators(group) {
				if first == nil {
					first = generator
				} else if reflect.DeepEqual(first, generator) {
					*generator = *first
				}
			}
		}
		return nil
	})
}

// installedGroups returns the server's API groups. It keeps them only as the receivers of the functions that end their storage.
func installedGroups(server *genericserver.GenericAPIServer) (groups []*genericserver.APIGroupInfo, err error) {
	functions, err := privatefield.Pointer[[]func()](server, "destroyFns")
	if err != nil {
		return nil, err
	}
	for _, function := range *functions {
		if group := privatefield.Receiver[genericserver.APIGroupInfo](function, "destroyStorage"); group != nil {
			groups = append(groups, group)
		}
	}
	if len(groups) == 0 {
		return nil, errors.New("the server has no function that destroys an API group's storage")
	}
	return groups, nil
}

// tableGenerators returns the generators of those of the group's resources that embed upstream's usual store.
func tableGenerators(group *genericserver.APIGroupInfo) (generators []*printers.HumanReadableGenerator) {
	for _, resources := range group.VersionedResourcesStorageMap {
		for _, storage := range resources {
			field, err := privatefield.PointerInto[rest.TableConvertor](storage, "TableConvertor")
			if err != nil {
				continue
			}
			convertor, _ := (*field).(printerstorage.TableConvertor)
			if generator, found := convertor.TableGenerator.(*printers.HumanReadableGenerator); found {
				generators = append(generators, generator)
			}
		}
	}
	return generators
}
