package backup

import (
	"context"
	"io"
	"slices"
)

// OpenNewestScheduled opens the newest of a cluster's scheduled backups in store. content is nil if there is none.
func OpenNewestScheduled(ctx context.Context, store Store, identityID string) (newest Entry, content io.ReadCloser, err error) {
	// The schedule may take a newer backup and delete this one, between the list and the opening. So a failure gets a second try.
	for range 2 {
		all, listErr := store.List(ctx)
		all = slices.DeleteFunc(all, func(entry Entry) bool { return entry.reason != Scheduled || entry.identityID != identityID })
		if listErr != nil || len(all) == 0 {
			return Entry{}, nil, listErr
		}
		newest = all[len(all)-1]
		if content, err = store.Open(ctx, newest.name); err == nil {
			return newest, content, nil
		}
	}
	return newest, nil, err
}
