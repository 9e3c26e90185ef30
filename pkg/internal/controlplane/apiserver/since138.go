//go:build kubernetes1.38

package apiserver

import (
	"context"

	genericserver "k8s.io/apiserver/pkg/server"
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
