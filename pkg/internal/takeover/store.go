package takeover

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/storage/value/encrypt/secretbox"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
)

const encryptedPrefix = "k8s:enc:"

// With these bindings, upstream's approver would let a token become any node. The sidecar approves instead.
var leftOut = []string{
	"/registry/clusterrolebindings/kubeadm:node-autoapprove-bootstrap",
	"/registry/clusterrolebindings/kubeadm:node-autoapprove-certificate-rotation",
}

// store reads objects as kube-apiserver stored them.
type store struct {
	database     *etcd.Foreign
	transformers []value.Transformer
	// decrypted are the kinds, other than Secrets, that were encrypted.
	decrypted map[string]bool
}

func newStore(ctx context.Context, database *etcd.Foreign, encryptionConfig string) (*store, error) {
	s := &store{database: database, decrypted: map[string]bool{}}
	if encryptionConfig == "" {
		return s, nil
	}
	if _, err := config.ReadSmallFile(encryptionConfig); err != nil {
		return nil, fmt.Errorf("--encryption-config: %w", err)
	}
	loaded, err := encryptionconfig.LoadEncryptionConfig(ctx, encryptionConfig, false, "")
	if err != nil { // its text may quote a key
		return nil, fmt.Errorf("%s is not a valid EncryptionConfiguration\nName the file of kube-apiserver's --encryption-provider-config", encryptionConfig)
	}
	s.transformers = slices.Collect(maps.Values(loaded.Transformers))
	return s, nil
}

// decrypt tries the keys of every resource, since etcd's key doesn't always name the resource.
func (s *store) decrypt(ctx context.Context, key string, stored []byte) ([]byte, error) {
	if !bytes.HasPrefix(stored, []byte(encryptedPrefix)) {
		return stored, nil
	}
	if len(s.transformers) == 0 {
		return nil, fmt.Errorf("%q is encrypted\nName the file of kube-apiserver's --encryption-provider-config with --encryption-config", key)
	}
	for _, transformer := range s.transformers {
		if plain, _, err := transformer.TransformFromStorage(ctx, stored, value.DefaultContext(key)); err == nil && isObject(plain) {
			return plain, nil
		}
	}
	return nil, fmt.Errorf("no key in --encryption-config decrypts %q\nName the file that this cluster's kube-apiserver used", key)
}

// isObject knows protobuf, JSON and CBOR. aescbc doesn't always notice a wrong key.
func isObject(plain []byte) bool {
	return slices.ContainsFunc([]string{"k8s\x00", `{"`, "\xd9\xd9\xf7"}, func(magic string) bool { return bytes.HasPrefix(plain, []byte(magic)) })
}

var errNoConfigMap = errors.New("the snapshot has no ConfigMap")

func (s *store) configMap(ctx context.Context, namespace, name string) (map[string]string, error) {
	var found corev1.ConfigMap
	exists, err := s.read(ctx, "/registry/configmaps/"+namespace+"/"+name, &found)
	if err == nil && !exists {
		err = fmt.Errorf("%w %s/%s", errNoConfigMap, namespace, name)
	}
	return found.Data, err
}

func (s *store) read(ctx context.Context, key string, into runtime.Object) (exists bool, err error) {
	stored, err := s.database.Get(key)
	if err != nil || stored == nil {
		return false, err
	}
	if stored, err = s.decrypt(ctx, key, stored); err == nil {
		_, _, err = scheme.Codecs.UniversalDeserializer().Decode(stored, nil, into)
	}
	return true, err
}

func readAll[T any, P interface {
	*T
	runtime.Object
}](ctx context.Context, s *store, prefix string) ([]T, error) {
	keys := s.database.Keys(prefix)
	objects := make([]T, len(keys))
	for i, key := range keys {
		if _, err := s.read(ctx, key, P(&objects[i])); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// rewriter stores each object as Nacelle's API server would: Secrets under its key, and the rest plainly.
func (s *store) rewriter(ctx context.Context, encryptionKey identity.Key) etcd.Rewrite {
	secret, _ := base64.StdEncoding.DecodeString(encryptionKey.Secret) // it has just been made
	forSecrets := value.NewPrefixTransformers(nil, value.PrefixTransformer{
		Prefix: []byte(encryptedPrefix + "secretbox:v1:" + encryptionKey.Name + ":"), Transformer: secretbox.NewSecretboxTransformer([32]byte(secret)),
	})
	return func(key string, stored []byte) ([]byte, error) {
		if slices.Contains(leftOut, key) {
			return nil, nil
		}
		plain, err := s.decrypt(ctx, key, stored)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		kind, _, _ := strings.Cut(strings.TrimPrefix(key, "/registry/"), "/")
		if kind == "secrets" {
			return forSecrets.TransformToStorage(ctx, plain, value.DefaultContext(key))
		}
		if !bytes.Equal(plain, stored) {
			s.decrypted[kind] = true
		}
		return plain, nil
	}
}

func (s *store) notes() []string {
	if len(s.decrypted) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Nacelle encrypts only Secrets at rest, so these no longer are: %q", slices.Sorted(maps.Keys(s.decrypted)))}
}
