//go:build kubernetes1.38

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

// applyAuthorizer sets no classifier for the alpha gate ConditionalAuthorization, because upstream's is private.
// Upstream then denies every request that an authorizer allows only on a condition.
func (s *Server) applyAuthorizer(ctx context.Context, generic *genericserver.Config, client kubernetes.Interface) (err error) {
	generic.Authorization.Authorizer, generic.RuleResolver, _, err = controlplaneserver.BuildAuthorizer(
		ctx, s.options.CompletedOptions, nil, generic.APIServerID, s.informers, client)
	return err
}

// storageOptions compresses nothing. Backups, key rotation and the watch cache read stored values, and expect them uncompressed.
func (s *Server) storageOptions(factory storage.StorageFactory, transformers value.ResourceTransformers) registry.RESTOptionsGetter {
	return s.options.Etcd.CreateRESTOptionsGetter(factory, transformers, nil)
}
