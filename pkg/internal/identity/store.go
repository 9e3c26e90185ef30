package identity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/filelock"
)

var (
	// ErrNotFound means that no identity has been stored.
	ErrNotFound = errors.New("there is no identity")
	// ErrConflict means that another writer saved first.
	ErrConflict = errors.New("the identity was changed by another writer")
)

// Store keeps one Identity.
type Store interface {
	Load(ctx context.Context) (*Identity, error)
	// Save stores id with the next generation, or returns ErrConflict if the
	// stored generation isn't id's. Generation 0 stands for no identity.
	Save(ctx context.Context, id *Identity) error
}

// Update applies change to the stored identity, and saves it if change says
// that it differs. After a conflict it starts again from the other writer's version.
func Update(ctx context.Context, store Store, change func(*Identity) (bool, error)) (*Identity, error) {
	for ctx.Err() == nil {
		id, err := store.Load(ctx)
		if err != nil {
			return nil, err
		}
		if changed, err := change(id); err != nil || !changed {
			return id, err
		}
		if err := store.Save(ctx, id); !errors.Is(err, ErrConflict) {
			return id, err
		}
	}
	return nil, ctx.Err()
}

// File is a Store at a path.
type File string

// Load implements Store.
func (f File) Load(context.Context) (*Identity, error) {
	data, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	id, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("can't use the identity in %s: %w", f, err)
	}
	return id, nil
}

// Save implements Store.
func (f File) Save(ctx context.Context, id *Identity) error {
	// The identity's own file is replaced by each save, so it can't carry the lock.
	lockPath := string(f) + ".lock"
	if err := os.WriteFile(lockPath, nil, 0o600); err != nil {
		return err
	}
	lock, err := filelock.Wait(lockPath)
	if err != nil {
		return err
	}
	defer lock.Release()

	stored, err := f.Load(ctx)
	if errors.Is(err, ErrNotFound) {
		stored = &Identity{}
	} else if err != nil {
		return err
	}
	if stored.Generation != id.Generation {
		return ErrConflict
	}
	next := *id
	next.Generation++
	data, err := next.Encode()
	if err != nil {
		return err
	}
	if err := atomicfile.Write(string(f), data, 0o600); err != nil {
		return err
	}
	*id = next
	return nil
}
