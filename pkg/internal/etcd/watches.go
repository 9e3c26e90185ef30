package etcd

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

// watches are the API server's, one for each resource's cache. A cache keeps old versions of objects
// until newer events push them out, however large they are. Only filling it anew makes it let go.
type watches struct {
	mu   sync.Mutex
	open map[*watch]struct{}
}

type watch struct {
	grpc.ServerStream
	ctx context.Context
	end context.CancelCauseFunc
	// superseded counts the bytes of the old versions that its cache may hold.
	superseded atomic.Int64
}

func (w *watch) Context() context.Context { return w.ctx }

func (w *watch) SendMsg(message any) error {
	if response, ok := message.(*etcdserverpb.WatchResponse); ok {
		for _, event := range response.GetEvents() {
			w.superseded.Add(int64(len(event.GetPrevKv().GetValue())))
		}
	}
	return w.ServerStream.SendMsg(message)
}

func (ws *watches) track(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if info.FullMethod != etcdserverpb.Watch_Watch_FullMethodName {
		return handle(service, stream)
	}
	w := &watch{ServerStream: stream}
	w.ctx, w.end = context.WithCancelCause(stream.Context())
	defer w.end(nil)
	ws.mu.Lock()
	ws.open[w] = struct{}{}
	ws.mu.Unlock()

	err := handle(service, w)
	ws.mu.Lock()
	delete(ws.open, w)
	ws.mu.Unlock()
	if cause := context.Cause(w.ctx); errors.Is(cause, rpctypes.ErrGRPCCompacted) {
		return cause
	}
	return err
}

// expireHeaviest has one cache filled anew, if any may hold more than least bytes of old versions.
func (ws *watches) expireHeaviest(least int64) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	var heaviest *watch
	for w := range ws.open {
		if superseded := w.superseded.Load(); superseded > least {
			heaviest, least = w, superseded
		}
	}
	if heaviest != nil {
		heaviest.end(rpctypes.ErrGRPCCompacted)
		delete(ws.open, heaviest)
	}
	return heaviest != nil
}
