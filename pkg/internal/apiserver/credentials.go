package apiserver

import (
	"context"
	"errors"
	"time"

	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	controlplaneserver "k8s.io/kubernetes/pkg/controlplane/apiserver"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// credentials is all that the running server holds of the sidecar's files.
type credentials struct {
	accountKeys serviceAccountKeys
	encryption  encryption
	admins      admins
	// watched also reload by themselves, but nobody learns when, and not at all on a node that has run out of inotify instances.
	watched         []dynamiccertificates.ControllerRunner
	loopbackExpires time.Time
}

func (c *credentials) watch(cfg *controlplaneserver.Config) {
	serving, published := cfg.Generic.SecureServing, cfg.ClusterAuthenticationInfo
	for _, provider := range []dynamiccertificates.Notifier{serving.ClientCA, serving.Cert, published.ClientCA, published.RequestHeaderCA} {
		if runner, ok := provider.(dynamiccertificates.ControllerRunner); ok {
			c.watched = append(c.watched, runner)
		}
	}
}

// Reload returns when the server runs with the sidecar's files as they are now. Only one may run at a time.
func (s *Server) Reload(ctx context.Context) error {
	c := s.credentials
	admin, err := rundir.ReadJSON[identity.Admin](s.config.Run, rundir.AdminGroups)
	if err == nil {
		c.admins.update(admin)
	}
	problems := []error{err, c.accountKeys.load(s.config.Run, s.options.Authentication.ServiceAccounts.Issuers[0])}
	for _, provider := range c.watched {
		problems = append(problems, provider.RunOnce(ctx))
	}
	return errors.Join(append(problems, c.encryption.load(ctx))...)
}

// LoopbackExpires returns the end of the certificate by which the server knows itself.
func (s *Server) LoopbackExpires() time.Time { return s.credentials.loopbackExpires }
