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
	// swapping keeps a write from being counted under keys that have just been replaced.
	swapping sync.Mutex
}

type keyring struct {
	encryptionconfig.StaticTransformers
	digest string
	// writes counts the requests that have encrypted something, until they end.
	writes *sync.WaitGroup
}

// load returns once no request can store anything more under the keys that it replaced.
func (e *encryption) load(ctx context.Context) error {
	loaded, err := encryptionconfig.LoadEncryptionConfig(ctx, e.path, false, "")
	old := e.current.Load()
	if err != nil || old != nil && old.digest == loaded.EncryptionFileContentHash {
		return err
	}
	e.swapping.Lock()
	e.current.Store(&keyring{loaded.Transformers, loaded.EncryptionFileContentHash, new(sync.WaitGroup)})
	e.swapping.Unlock()
	if old != nil {
		old.writes.Wait()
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
	t.swapping.Lock()
	keys := t.current.Load()
	keys.writes.Add(1)
	t.swapping.Unlock()
	request, cancel := context.WithTimeout(ctx, longestWrite)
	context.AfterFunc(request, func() {
		cancel()
		keys.writes.Done()
	})
	return keys.TransformerForResource(t.resource).TransformToStorage(ctx, data, about)
}
