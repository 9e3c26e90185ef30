package etcd

import (
	"context"
	"errors"
	"io"
	"time"
)

const (
	// An open snapshot keeps etcd from reusing pages, so one that nobody reads is ended.
	snapshotStall = time.Minute
	catchUpTime   = 5 * time.Second
)

// OpenDatabase returns the database as it is now, while writes go on. The caller must close it.
func (m *Member) OpenDatabase(ctx context.Context) (database io.ReadCloser, size int64, err error) {
	server, err := m.running()
	if err != nil {
		return nil, 0, err
	}
	// After a linearizable read this member has every acknowledged write. Without
	// a quorum the read fails, and what the member has is the best there is.
	catchingUp, cancel := context.WithTimeout(ctx, catchUpTime)
	_, _ = m.readIdentity(catchingUp)
	cancel()

	snapshot := server.Backend().Snapshot()
	size = snapshot.Size()
	reader, writer := io.Pipe()
	go func() {
		stall := time.AfterFunc(snapshotStall, func() { writer.CloseWithError(errors.New("the snapshot was not read for a minute")) })
		defer stall.Stop()
		defer context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })()
		_, err := snapshot.WriteTo(watchedWriter{writer, stall})
		writer.CloseWithError(errors.Join(err, snapshot.Close()))
	}()
	return reader, size, nil
}

type watchedWriter struct {
	io.Writer
	stall *time.Timer
}

func (w watchedWriter) Write(data []byte) (int, error) {
	w.stall.Reset(snapshotStall)
	return w.Writer.Write(data)
}
