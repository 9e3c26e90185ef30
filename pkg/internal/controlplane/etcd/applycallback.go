package etcd

import (
	"context"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
)

// applyingMessage is what etcd logs, at debug level, before it applies each batch of entries.
const applyingMessage = "Applying entries"

// applyCallback runs a function on etcd's apply goroutine. That goroutine reads some of the server's fields without a
// lock, so no other goroutine may change them.
//
// The only code of ours that etcd calls on that goroutine is the logger, so the callback is triggered by a log message.
// TestTheLogIsTrimmedBySize fails if etcd stops logging it.
type applyCallback struct {
	pending atomic.Pointer[func()]
	// config keeps the function, which may change the server's configuration, apart from requests that read it.
	config sync.RWMutex
}

// runNext arranges for run to be called before etcd applies its next entries. It replaces a function that is still
// pending.
func (c *applyCallback) runNext(run func()) { c.pending.Store(&run) }

// runPending runs the pending function, if there is one. During a status request it leaves the function for later entries,
// so that writes never wait for a client.
func (c *applyCallback) runPending() {
	if !c.config.TryLock() {
		return
	}
	defer c.config.Unlock()
	if run := c.pending.Swap(nil); run != nil {
		(*run)()
	}
}

// postponeDuringStatus is a gRPC interceptor. etcd copies its whole configuration, without a lock, to answer a status request.
func (c *applyCallback) postponeDuringStatus(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	if info.FullMethod == etcdserverpb.Maintenance_Status_FullMethodName {
		c.config.RLock()
		defer c.config.RUnlock()
	}
	return handler(ctx, request)
}

// attach returns log, wrapped so that it triggers the callback. The etcd server must use the result.
func (c *applyCallback) attach(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return callbackCore{core, c} }))
}

// callbackCore is a zap core that runs the pending function when it sees applyingMessage.
type callbackCore struct {
	zapcore.Core
	callback *applyCallback
}

// Enabled turns on debug messages only while a function is pending, because they slow etcd down. They are never
// printed, since the wrapped core's Check drops them.
func (c callbackCore) Enabled(level zapcore.Level) bool {
	return c.Core.Enabled(level) || level == zapcore.DebugLevel && c.callback.pending.Load() != nil
}

func (c callbackCore) With(fields []zapcore.Field) zapcore.Core {
	return callbackCore{c.Core.With(fields), c.callback}
}

func (c callbackCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if entry.Message == applyingMessage {
		c.callback.runPending()
	}
	return c.Core.Check(entry, checked)
}
