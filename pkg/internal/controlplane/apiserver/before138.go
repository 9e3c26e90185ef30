//go:build !kubernetes1.38

package apiserver

import (
	"context"

	registry "k8s.io/apiserver/pkg/registry/generic"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/storage"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/client-go/kubernetes"
	controlplaneserver "k8s.io/kubernetes/pkg/controlplane/apiserver"
)

func (s *Server) applyAuthorizer(ctx context.Context, generic *genericserver.Config, _ kubernetes.Interface) (err error) {
	generic.Authorization.Authorizer, generic.RuleResolver, _, err = controlplaneserver.BuildAuthorizer(
		ctx, s.options.CompletedOptions, nil, generic.APIServerID, s.informers)
	return err
}

func (s *Server) storageOptions(factory storage.StorageFactory, transformers value.ResourceTransformers) registry.RESTOptionsGetter {
	return s.options.Etcd.CreateRESTOptionsGetter(factory, transformers)
}
