package snapshot

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Store is a place for backups: a Folder, or a prefix in a Bucket.
type Store interface {
	// Put makes name appear whole, or not at all.
	Put(ctx context.Context, name string, content io.Reader) error
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the files that are named like backups, oldest first.
	List(ctx context.Context) ([]Entry, error)
	Delete(ctx context.Context, name string) error
	// Locate returns what a user gives to a command for name.
	Locate(name string) string
}

// Entry is printed by `nacelle snapshot list -o json`: add fields, never change one.
type Entry struct {
	Location string `json:"location"`
	// Time is when the backup was taken, or for a name of the user's choice, written.
	Time      time.Time `json:"time"`
	SizeBytes int64     `json:"sizeBytes"`

	name       string
	reason     Reason
	identityID string
}

// Reason is why a backup was taken. It starts the file's name.
type Reason string

// Retention never deletes a Manual backup.
const (
	Scheduled Reason = "scheduled"
	Upgrade   Reason = "upgrade"
	Manual    Reason = "manual"
)

const nameTime = "20060102T150405Z"

var ownName = regexp.MustCompile(`^(scheduled|upgrade|manual)-(\d{8}T\d{6}Z)-([a-z0-9]+)\.tar\.gz(\.age)?$`)

// Name returns the name of the backup's file. With the identity in it, clusters can share a folder.
func (h Header) Name(reason Reason, encrypted bool) string {
	name := string(reason) + "-" + h.Manifest.TakenAt.UTC().Format(nameTime) + "-" + h.Identity.ID + ".tar.gz"
	if encrypted {
		name += ".age"
	}
	return name
}

// entries collects a store's listing.
type entries []Entry

func (e *entries) add(store Store, name string, size int64, written time.Time) {
	if strings.HasPrefix(name, ".") || !strings.HasSuffix(name, ".tar.gz") && !strings.HasSuffix(name, ".age") {
		return
	}
	entry := Entry{Location: store.Locate(name), Time: written.UTC().Truncate(time.Second), SizeBytes: size, name: name}
	if parts := ownName.FindStringSubmatch(name); parts != nil {
		if taken, err := time.Parse(nameTime, parts[2]); err == nil {
			entry.Time, entry.reason, entry.identityID = taken, Reason(parts[1]), parts[3]
		}
	}
	*e = append(*e, entry)
}

func (e entries) oldestFirst() []Entry {
	slices.SortStableFunc(e, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return e
}
