// Package web serves the page of `nacelle fleet --web`.
//
// The server renders all of the page, for the filter, the order and the open rows that the URL's query names. The page's script
// only changes that query, fetches the page again, and applies the differences to the document.
package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"html/template"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textlist"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet"
)

//go:embed static templates
var files embed.FS

// contentPolicy lets the page use only its own files, and keeps its script from turning text into HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Server serves the page to whoever knows its token.
type Server struct {
	read     func() fleet.Snapshot
	scope    fleet.Scope
	cluster  string
	token    string
	template *template.Template
}

// New returns a Server that shows what read returns. cluster is the name by which the user knows the management cluster.
func New(read func() fleet.Snapshot, scope fleet.Scope, cluster string) (*Server, error) {
	parsed, err := template.New("page.html").Funcs(template.FuncMap{"plural": textlist.Plural}).ParseFS(files, "templates/*.html")
	return &Server{read: read, scope: scope, cluster: cluster, token: rand.Text(), template: parsed}, err
}

// URL returns the address of the page. The token is in the path and not in a cookie, which a browser would also send to
// every other port of this machine.
func (s *Server) URL(listener net.Addr) string {
	return "http://" + listener.String() + "/" + s.token + "/"
}

// Serve serves the page until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	token, file, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case !isLoopback(r.Host):
		http.Error(w, "This page is served only as 127.0.0.1 or localhost.", http.StatusMisdirectedRequest)
	case subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1:
		http.Error(w, "Open the whole address that `nacelle fleet --web` printed. It changes at each start.", http.StatusForbidden)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "This page is read-only.", http.StatusMethodNotAllowed)
	case !hasSlash:
		http.Redirect(w, r, "/"+s.token+"/", http.StatusFound)
	case file == "":
		s.servePage(w, r)
	case file == "page.css", file == "page.js", file == "icon.svg":
		http.ServeFileFS(w, r, files, "static/"+file)
	default:
		http.NotFound(w, r)
	}
}

// isLoopback checks a Host header, because a web site can make its own name resolve to 127.0.0.1. Any port will do, as ssh may
// forward the page to another.
func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == "127.0.0.1" || name == "::1" || strings.EqualFold(name, "localhost")
}

func (s *Server) servePage(w http.ResponseWriter, r *http.Request) {
	var html strings.Builder
	if err := s.template.Execute(&html, newPage(s.read(), s.scope, s.cluster, parseQuery(r.URL.Query()), time.Now())); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	// The template has escaped all markup, and leaves control characters as they are. So a template must have no tab.
	_, _ = io.WriteString(w, fleet.Printable(html.String())) // fails only if the browser has gone
}
