package rotation

import (
	"cmp"
	"fmt"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// DeclareKeyType adds --service-account-key-type to set. use ends the help text, and says which key the setting applies to.
func DeclareKeyType(set *config.Set, target *identity.KeyType, use string) {
	usage := "`type` of the key that signs service-account tokens, ecdsa (ES256) or rsa (RS256), " + use
	config.Value(set, target, "service-account-key-type", "", usage, ParseKeyType)
}

// ParseKeyType parses the type of a service-account key.
func ParseKeyType(text string) (identity.KeyType, error) {
	word, err := config.OneOf(string(identity.ECDSA), string(identity.RSA))(text)
	return identity.KeyType(word), err
}

// newSigningKey creates the service-account key that a rotation switches to. If nobody has chosen a type,
// the cluster keeps its current one, because outside verifiers of its tokens may accept no other.
func (r Request) newSigningKey(id *identity.Identity, inputs Inputs) (*identity.Key, error) {
	key, err := identity.NewSigningKey(cmp.Or(r.KeyType, inputs.KeyType, id.ServiceAccountKeys.Active().Type()), inputs.Now)
	return &key, err
}

// checkSameKeyType refuses a request whose key type differs from that of the running rotation.
func (r Request) checkSameKeyType(id *identity.Identity) error {
	if target := id.ServiceAccountKeys.Newest().Type(); target != r.KeyType {
		return fmt.Errorf("a rotation to an %s key is running; let it end first, or shorten it with --overlap", target)
	}
	return nil
}

// KeyTypeNotice returns a warning if the service-account key doesn't have the configured type, and no running rotation changes that.
func (in Inputs) KeyTypeNotice(id *identity.Identity) string {
	current := id.ServiceAccountKeys.Newest().Type()
	if in.KeyType == "" || in.KeyType == current {
		return ""
	}
	return fmt.Sprintf("The service-account key is %s, though --service-account-key-type is %s. "+
		"To switch to it, run `nacelle rotate service-account-key`.", current, in.KeyType)
}
