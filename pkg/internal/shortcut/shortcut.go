// Package shortcut carries HTTP requests to a handler in the same process, without TLS, framing or a socket.
package shortcut

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"

	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// Transport is an http.RoundTripper. Requests wait until it has a handler.
type Transport struct {
	opened  chan struct{}
	handler http.Handler
}

// New returns a Transport with no handler.
func New() *Transport { return &Transport{opened: make(chan struct{})} }

// Open sets the handler, once.
func (t *Transport) Open(handler http.Handler) {
	t.handler = handler
	close(t.opened)
}

// RoundTrip returns when the handler has sent its header. The body streams.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	// The caller may itself be serving a request, whose user and audit event must not leak into this one.
	ctx, cancel := context.WithCancel(context.Background())
	body := newPipe(cancel)
	stopWatching := context.AfterFunc(request.Context(), func() { body.abandon(request.Context().Err()) })
	body.closed = stopWatching

	incoming := request.Clone(ctx)
	incoming.URL.Scheme, incoming.URL.Host = "", ""
	incoming.Host, incoming.RemoteAddr, incoming.RequestURI = request.URL.Host, "127.0.0.1:0", request.URL.RequestURI()
	if incoming.Body == nil {
		incoming.Body = http.NoBody
	}
	w := &writer{header: http.Header{}, body: body, ctx: ctx, answer: make(chan *http.Response, 1)}
	go t.serve(w, incoming)

	select {
	case response := <-w.answer:
		if response == nil {
			_ = body.Close()
			return nil, cmp.Or(request.Context().Err(), errAborted)
		}
		response.Request = request
		return response, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

var errAborted = errors.New("the server aborted its answer")

func (t *Transport) serve(w *writer, request *http.Request) {
	defer w.body.cancel()
	defer request.Body.Close()
	defer func() {
		problem := recover()
		if problem == nil {
			w.WriteHeader(http.StatusOK)
			w.body.finish(nil)
			return
		}
		if err, _ := problem.(error); !errors.Is(err, http.ErrAbortHandler) {
			logging.Log().Error(fmt.Errorf("%v", problem), "A handler panicked", "stack", string(debug.Stack()))
		}
		w.body.finish(errAborted)
		if !w.sentHeader {
			w.answer <- nil
		}
	}()
	select {
	case <-t.opened:
		t.handler.ServeHTTP(w, request)
	case <-request.Context().Done():
		panic(http.ErrAbortHandler)
	}
}

// writer has the methods of an HTTP/2 response, which the API server's filters look for.
type writer struct {
	header     http.Header
	sentHeader bool
	answer     chan *http.Response
	body       *pipe
	ctx        context.Context
}

func (w *writer) Header() http.Header { return w.header }

func (w *writer) WriteHeader(code int) {
	if w.sentHeader {
		return
	}
	w.sentHeader = true
	w.answer <- &http.Response{
		Status: strconv.Itoa(code) + " " + http.StatusText(code), StatusCode: code, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: w.header.Clone(), Body: w.body, ContentLength: -1,
	}
}

func (w *writer) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(data)
}

func (w *writer) Flush() { w.WriteHeader(http.StatusOK) }

func (w *writer) CloseNotify() <-chan bool {
	gone := make(chan bool, 1)
	context.AfterFunc(w.ctx, func() { gone <- true })
	return gone
}
