package server

import (
	"io"
	"net/http"
	"strconv"
)

// serveDatabase gives `nacelle snapshot save` etcd's part of a backup. The keys
// never cross the API: with them, an admin could no longer be revoked.
func (s *server) serveDatabase(w http.ResponseWriter, r *http.Request) {
	database, size, err := s.etcd.OpenDatabase(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer database.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, database) // the client sees a failure by the length
}
