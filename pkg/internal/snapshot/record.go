package snapshot

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

// Notes is one value that all replicas see, and that outlasts a restart.
type Notes interface {
	ReadSnapshotNote(ctx context.Context) ([]byte, error)
	WriteSnapshotNote(ctx context.Context, note []byte) error
}

// sharedRecord is read by replicas of neighbouring versions: add fields, never change one.
type sharedRecord struct {
	// Sequence grows with each change, and tells which of two records is newer.
	Sequence int64                `json:"sequence"`
	Disk     status.SnapshotPlace `json:"disk"`
	S3       status.SnapshotPlace `json:"s3"`
}

// record is how the schedule has fared. It is kept in memory too, since etcd may be unable to read or write.
type record struct {
	mu     sync.Mutex
	shared sharedRecord
}

func (r *record) read() sharedRecord {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shared
}

func (r *record) update(change func(*sharedRecord)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.shared
	if change(&r.shared); r.shared != before {
		r.shared.Sequence++
	}
}

// share makes the newer of this record and the note both.
func (r *record) share(ctx context.Context, notes Notes) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	note, err := notes.ReadSnapshotNote(ctx)
	if err != nil {
		return
	}
	var noted sharedRecord
	if json.Unmarshal(note, &noted) != nil { // there is none yet
		noted = sharedRecord{}
	}
	r.mu.Lock()
	if noted.Sequence >= r.shared.Sequence {
		r.shared = noted
	}
	own := r.shared
	r.mu.Unlock()
	if own.Sequence == noted.Sequence {
		return
	}
	if note, err = json.Marshal(own); err == nil {
		err = notes.WriteSnapshotNote(ctx, note)
	}
	if err != nil {
		logging.Log().V(1).Info("Could not tell the other replicas of a backup yet", "err", err)
	}
}
