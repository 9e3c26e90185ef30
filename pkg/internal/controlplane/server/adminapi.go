package server

import (
	"maps"
	"net/http"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/adminapi"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// addAdminHandlers adds the paths for the admin's commands to handlers. It also keeps the admin from the paths that hand
// out the database, which would be a way round --snapshot-allow-remote, and from committing a tenant move.
func (s *server) addAdminHandlers(handlers map[string]http.Handler) {
	cfg := &s.config
	admin := &adminapi.Server{
		Run:             cfg.Run(),
		AdminKubeconfig: cfg.AdminKubeconfig(),
		MaxLifetime:     cfg.CertLifetime,
		Revocations:     s.revocations,
		Backups:         backup.RunningServer{Data: cfg.DataDir, Run: cfg.Run(), OpenDatabase: s.etcd.OpenDatabaseForDownload},
		AllowBackups:    cfg.Backups.AllowRemote,
		ListRotations:   s.rotations,
	}
	maps.Copy(handlers, admin.Handlers())
	handlers[status.NewestBackupPath] = admin.ForIdentityHolders(http.HandlerFunc(s.serveNewestBackup))
	handlers[status.VerificationPath] = admin.ForIdentityHolders(http.HandlerFunc(s.serveVerification))
	for _, path := range []string{cluster.DatabasePath, moveproto.DatabasePath, moveproto.CommitPath} {
		if handler, served := handlers[path]; served {
			handlers[path] = admin.ForIdentityHolders(handler)
		}
	}
}
