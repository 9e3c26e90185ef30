// Package openapi serves the specs of the built-in APIs from compressed copies, each made at its first request.
// Upstream builds them all at the start, in both versions, and keeps them in several forms, which is a third of its memory.
package openapi

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/util/responsewriter"
)

// document is one answer of upstream's handler.
type document struct {
	contentType, etag string
	compressed        []byte
	made              time.Time
}

type recorded interface {
	Header() http.Header
	RespCode() int
	Data() []byte
}

// ask returns the handler's answer to a plain GET of the request's path.
func ask(handler http.Handler, like *http.Request, header http.Header) recorded {
	request := like.Clone(like.Context())
	request.Method, request.URL.RawQuery, request.Header = http.MethodGet, "", header
	answer := responsewriter.NewInMemoryResponseWriter()
	handler.ServeHTTP(answer, request)
	return answer
}

func capture(handler http.Handler, like *http.Request, accept string) (*document, error) {
	answer := ask(handler, like, http.Header{"Accept": {accept}})
	if answer.RespCode() != http.StatusOK {
		return nil, fmt.Errorf("building %s: status %d", like.URL.Path, answer.RespCode())
	}
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	_, _ = compressor.Write(answer.Data()) // a buffer can't fail
	_ = compressor.Close()
	return &document{answer.Header().Get("Content-Type"), answer.Header().Get("Etag"), bytes.Clone(compressed.Bytes()), time.Now()}, nil
}

func (d *document) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", d.contentType)
	w.Header().Set("Etag", d.etag)
	w.Header().Set("Last-Modified", d.made.UTC().Format(http.TimeFormat))
	w.Header()["Vary"] = []string{"Accept", "Accept-Encoding"}
	switch {
	case strings.Contains(r.Header.Get("If-None-Match"), d.etag):
		w.WriteHeader(http.StatusNotModified)
	case strings.Contains(r.Header.Get("Accept-Encoding"), "gzip"):
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(d.compressed) // it fails only when the client has gone
	default:
		if plain, err := gzip.NewReader(bytes.NewReader(d.compressed)); err == nil {
			_, _ = io.Copy(w, plain)
		}
	}
}

// shelf holds the documents of one path, by format. It builds one at a time, so that many clients cost no more memory than one.
type shelf struct {
	sync.Mutex
	byFormat map[string]*document
}

// get needs the lock.
func (s *shelf) get(r *http.Request, format string, build func() (http.Handler, error)) (*document, error) {
	if found := s.byFormat[format]; found != nil {
		return found, nil
	}
	handler, err := build()
	if err != nil {
		return nil, err
	}
	made, err := capture(handler, r, format)
	if s.byFormat == nil {
		s.byFormat = map[string]*document{}
	}
	s.byFormat[format] = made
	return made, err
}

func answer(w http.ResponseWriter, r *http.Request, found *document, err error) {
	if err != nil {
		w.Header().Del("Cache-Control")
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	found.ServeHTTP(w, r)
}
