package apiserver

import (
	"net/http"
	"strings"
	"time"
)

// longestWarmUp bounds the wait, so that a server that can't become ready can still be asked why, and mended.
const longestWarmUp = 3 * time.Second

// holdUntil keeps requests from the network waiting while the server starts. Until
// its caches are filled it would refuse them as forbidden, which clients take as final.
func holdUntil(ready <-chan struct{}, next http.Handler) http.Handler {
	giveUp := time.Now().Add(longestWarmUp)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if left := time.Until(giveUp); left > 0 && !isProbe(r.URL.Path) {
			select {
			case <-ready:
			case <-time.After(left):
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
}

func isProbe(path string) bool {
	return strings.HasPrefix(path, "/livez") || strings.HasPrefix(path, "/readyz") || strings.HasPrefix(path, "/healthz")
}
