package kubeadmimport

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

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/kubeadm"
)

const encryptedPrefix = "k8s:enc:"

// droppedKeys are the etcd keys of kubeadm's auto-approve bindings, which an import leaves out. With them,
// kube-controller-manager would let any token become any node. The sidecar approves certificate requests instead.
var droppedKeys = []string{
	"/registry/clusterrolebindings/" + kubeadm.ApproveBootstrapBinding,
	"/registry/clusterrolebindings/" + kubeadm.ApproveRotationBinding,
}

// store reads Kubernetes objects from the etcd snapshot, and decrypts them if they are encrypted at rest.
type store struct {
	database     *etcd.ExternalSnapshot
	transformers []value.Transformer
	// decrypted records the resources, other than Secrets, that were encrypted in the snapshot.
	decrypted map[string]bool
	removed   removedAPIs
}

func newStore(ctx context.Context, database *etcd.ExternalSnapshot, encryptionConfig string) (*store, error) {
	s := &store{database: database, decrypted: map[string]bool{}, removed: newRemovedAPIs()}
	if encryptionConfig == "" {
		return s, nil
	}
	// LoadEncryptionConfig reads the file itself. Reading it here first gives a clear error if it is missing or too
	// large.
	if _, err := textfile.Read(encryptionConfig, textfile.DefaultLimit); err != nil {
		return nil, fmt.Errorf("--encryption-config: %w", err)
	}
	loaded, err := encryptionconfig.LoadEncryptionConfig(ctx, encryptionConfig, false, "")
	if err != nil { // the error is not shown, because it may quote a key
		return nil, fmt.Errorf("%s is not a valid EncryptionConfiguration\n"+
			"Name the file of kube-apiserver's --encryption-provider-config", encryptionConfig)
	}
	s.transformers = slices.Collect(maps.Values(loaded.Transformers))
	return s, nil
}

// decrypt returns the plain text of a stored value. It tries the encryption keys of every resource, because the etcd
// key doesn't always show which resource the value belongs to.
func (s *store) decrypt(ctx context.Context, key string, stored []byte) ([]byte, error) {
	if !bytes.HasPrefix(stored, []byte(encryptedPrefix)) {
		return stored, nil
	}
	if len(s.transformers) == 0 {
		return nil, fmt.Errorf("%q is encrypted\n"+
			"Name the file of kube-apiserver's --encryption-provider-config with --encryption-config", key)
	}
	for _, transformer := range s.transformers {
		if plain, _, err := transformer.TransformFromStorage(ctx, stored, value.DefaultContext(key)); err == nil && isObject(plain) {
			return plain, nil
		}
	}
	return nil, fmt.Errorf("no key in --encryption-config decrypts %q\nName the file that this cluster's kube-apiserver used", key)
}

// isObject reports whether plain starts like an object in protobuf, JSON or CBOR. The check is needed because aescbc
// doesn't always fail with a wrong key.
func isObject(plain []byte) bool {
	hasPrefix := func(magic string) bool { return bytes.HasPrefix(plain, []byte(magic)) }
	return hasPrefix(protobufPrefix) || hasPrefix(`{"`) || hasPrefix("\xd9\xd9\xf7")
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
	plain, err := s.decrypt(ctx, key, stored)
	if err != nil {
		return true, err
	}
	_, _, err = scheme.Codecs.UniversalDeserializer().Decode(plain, nil, into)
	return true, err
}

// readAll decodes every object whose etcd key starts with prefix.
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

// rewriter returns a function that converts each value to the form in which Nacelle's API server stores it. Secrets are
// encrypted with encryptionKey, and other objects are not encrypted.
func (s *store) rewriter(ctx context.Context, encryptionKey identity.Key) etcd.Rewrite {
	secret, _ := base64.StdEncoding.DecodeString(encryptionKey.Secret) // the key was just generated, so it is valid
	forSecrets := value.NewPrefixTransformers(nil, value.PrefixTransformer{
		Prefix:      []byte(encryptedPrefix + "secretbox:v1:" + encryptionKey.Name + ":"),
		Transformer: secretbox.NewSecretboxTransformer([32]byte(secret)),
	})
	return func(key string, stored []byte) ([]byte, error) {
		if slices.Contains(droppedKeys, key) {
			return nil, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		plain, err := s.decrypt(ctx, key, stored)
		if err != nil {
			return nil, err
		}
		s.removed.check(key, plain)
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

func (s *store) warnings() []string {
	if len(s.decrypted) == 0 {
		return nil
	}
	resources := slices.Sorted(maps.Keys(s.decrypted))
	return []string{fmt.Sprintf("Nacelle encrypts only Secrets at rest, so these no longer are: %q", resources)}
}
