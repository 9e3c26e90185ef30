package adminapi

import (
	"context"
	"io"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// stallTimeout ends a backup whose client has stopped reading, so that it doesn't keep the next one waiting.
const stallTimeout = time.Minute

// OpenBackup asks the server for a backup, which only TLS encrypts. The caller must close it.
func OpenBackup(ctx context.Context, client kubernetes.Interface) (io.ReadCloser, error) {
	response, err := backup.Fetch(ctx, client, http.MethodPost, cluster.SnapshotPath)
	if err != nil {
		return nil, err
	}
	if err := errorOf(response); err != nil {
		defer response.Body.Close()
		return nil, err
	}
	return response.Body, nil
}

func (s *Server) serveBackup(w http.ResponseWriter, r *http.Request) error {
	if !s.AllowBackups {
		return refuse(http.StatusForbidden, "this server doesn't allow backups from afar, because they hold the cluster's keys\n"+
			"Whoever runs it can allow them with --snapshot-allow-remote, or in a tenant with backups.allowRemote")
	}
	if !s.sending.TryLock() {
		return refuse(http.StatusTooManyRequests, "the server is already sending a backup\nTry again when that has ended")
	}
	defer s.sending.Unlock()
	return s.Backups.Take(r.Context(), func(contents backup.Contents) error {
		// This key opens the backups that whoever runs the server keeps, past and future, and it is never rotated.
		contents.Identity.BackupKey = ""
		if asker, known := request.UserFrom(r.Context()); known {
			logging.Log().Info("Sending a backup, with the cluster's keys", "user", asker.GetName(), "address", r.RemoteAddr)
		}
		w.Header().Set("Content-Type", "application/gzip")
		if err := contents.Write(deadlineWriter{w}, nil); err != nil {
			backup.ReportCut(w, err)
		}
		return nil
	})
}

// deadlineWriter fails if one write to the client takes longer than stallTimeout.
type deadlineWriter struct{ response http.ResponseWriter }

func (d deadlineWriter) Write(data []byte) (int, error) {
	if err := http.NewResponseController(d.response).SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return d.response.Write(data)
}
