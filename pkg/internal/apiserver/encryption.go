package apiserver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/storage/value"
)

// longestWrite bounds the wait for a write whose request has no end of its own.
const longestWrite = 2 * time.Minute

// encryption follows the keys for Secrets. Upstream's own reloading takes up
// to a minute, and doesn't say when the last write under the old key is over.
type encryption struct {
	path    string
	current atomic.Pointer[keyring]
}

type keyring struct {
	encryptionconfig.StaticTransformers
	digest string
	// inUse is held for reading by each request that has encrypted something, until it ends.
	inUse sync.RWMutex
}

// load returns once no request can store anything more under the keys that it replaced.
func (e *encryption) load(ctx context.Context) error {
	loaded, err := encryptionconfig.LoadEncryptionConfig(ctx, e.path, false, "")
	old := e.current.Load()
	if err != nil || old != nil && old.digest == loaded.EncryptionFileContentHash {
		return err
	}
	e.current.Store(&keyring{StaticTransformers: loaded.Transformers, digest: loaded.EncryptionFileContentHash})
	if old != nil {
		old.inUse.Lock()
		defer old.inUse.Unlock()
	}
	return nil
}

// TransformerForResource implements value.ResourceTransformers.
func (e *encryption) TransformerForResource(resource schema.GroupResource) value.Transformer {
	keys := e.current.Load()
	if _, encrypted := keys.StaticTransformers[resource]; !encrypted {
		return keys.TransformerForResource(resource)
	}
	return followingTransformer{e, resource}
}

type followingTransformer struct {
	*encryption
	resource schema.GroupResource
}

func (t followingTransformer) TransformFromStorage(ctx context.Context, data []byte, about value.Context) ([]byte, bool, error) {
	return t.current.Load().TransformerForResource(t.resource).TransformFromStorage(ctx, data, about)
}

func (t followingTransformer) TransformToStorage(ctx context.Context, data []byte, about value.Context) ([]byte, error) {
	for {
		keys := t.current.Load()
		if !keys.inUse.TryRLock() { // they have just been replaced
			continue
		}
		if keys != t.current.Load() {
			keys.inUse.RUnlock()
			continue
		}
		request, cancel := context.WithTimeout(ctx, longestWrite)
		context.AfterFunc(request, func() {
			cancel()
			keys.inUse.RUnlock()
		})
		return keys.TransformerForResource(t.resource).TransformToStorage(ctx, data, about)
	}
}
