package backup

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
)

// CheckRoomForUpgrade returns, as shortage, the error with which Save would refuse a pre-upgrade backup of the server for lack
// of space. It saves and deletes no backup. databaseSize is the size of etcd's file.
func (w DiskWriter) CheckRoomForUpgrade(ctx context.Context, server RunningServer, databaseSize int64) (shortage, err error) {
	if err := os.MkdirAll(string(w.folder()), 0o700); err != nil {
		return nil, err
	}
	bounded, err := w.limitSize(nil, Contents{}, Upgrade, 0)
	if err != nil {
		return nil, err
	}
	if bounded.limit > 2*databaseSize { // it fits however badly it compresses, so don't spend the time to find out
		return nil, nil
	}
	err = server.Take(ctx, func(contents Contents) error {
		freed, err := w.freedBeforeSave(ctx, contents.Identity.ID)
		if err != nil {
			return err
		}
		recipients, err := w.recipients(contents)
		if err != nil {
			return err
		}
		stream := contents.Stream(recipients)
		defer stream.Close()
		bounded.Reader, bounded.limit = stream, bounded.limit+freed
		_, err = io.Copy(io.Discard, bounded)
		return err
	})
	if errors.Is(err, bounded.exceeded) {
		return bounded.exceeded, nil
	}
	return nil, err
}

// freedBeforeSave returns the size of the backups that pruneBeforeSave would delete.
func (w DiskWriter) freedBeforeSave(ctx context.Context, identityID string) (freed int64, err error) {
	volume, err := diskspace.At(string(w.folder()))
	if err != nil {
		return 0, err
	}
	limits := retention{identityID: identityID, scheduled: w.Count, space: w.space(volume)}
	entries, err := w.folder().List(ctx)
	entries = limits.managed(entries)
	if err != nil || len(entries) == 0 {
		return 0, err
	}
	newest := entries[len(entries)-1]
	limits.space -= newest.SizeBytes
	for _, entry := range limits.expired(entries, newest.name) {
		freed += entry.SizeBytes
	}
	return freed, nil
}
