package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
)

const (
	ageMagic = "age-encryption.org/"
	// maxWorkFactor keeps a file from asking scrypt for more than 512 MiB. age itself writes 18, which is 256 MiB.
	maxWorkFactor = 19
)

// ErrNeedsKey means that no key, or no passphrase, was given for a backup that needs it.
var ErrNeedsKey = errors.New("the backup is encrypted")

// ParseRecipient reads a public key of age. Its error doesn't repeat the text, which may be the private one.
func ParseRecipient(text string) (age.Recipient, error) {
	recipient, err := age.ParseX25519Recipient(text)
	if err != nil {
		return nil, errors.New("want an X25519 public key, age1 and 58 more characters, as `age-keygen -y` prints it")
	}
	return recipient, nil
}

// WithOwnKey adds the identity's snapshot key to recipients.
func WithOwnKey(recipients []age.Recipient, id *identity.Identity) ([]age.Recipient, error) {
	key, err := age.ParseX25519Identity(id.SnapshotKey)
	if err != nil {
		return nil, errors.New("the identity has no usable snapshot key; the next start adds a missing one")
	}
	return append(slices.Clip(recipients), key.Recipient()), nil
}

// ReadPassphrase reads a passphrase from a file, without the line break at its end.
func ReadPassphrase(path string) (string, error) {
	data, err := readSecretFile(path)
	passphrase := strings.TrimRight(string(data), "\r\n")
	if err == nil && passphrase == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return passphrase, err
}

// ReadKeyFile reads private keys of age, as age-keygen and `nacelle snapshot key` print them.
func ReadKeyFile(path string) ([]age.Identity, error) {
	data, err := readSecretFile(path)
	if err != nil {
		return nil, err
	}
	keys, err := age.ParseIdentities(bytes.NewReader(data))
	if err != nil { // its text may quote the file
		return nil, fmt.Errorf("%s is not a key file of age, whose lines start with AGE-SECRET-KEY-", path)
	}
	return keys, nil
}

func readSecretFile(path string) ([]byte, error) {
	path, err := config.Path(path)
	if err != nil {
		return nil, err
	}
	data, err := config.ReadSmallFile(path)
	if errors.Is(err, fs.ErrNotExist) { // the name isn't repeated, as it may be the secret itself
		return nil, errors.New("there is no such file; give the name of a file, not the secret itself")
	}
	return data, err
}

// Keys may open an encrypted backup.
type Keys struct {
	Given      []age.Identity
	Passphrase string
	// Own is the identity of the cluster at hand, if there is one. Its snapshot key is tried too.
	Own *identity.Identity
}

func (k Keys) identities() []age.Identity {
	// This one matches nothing. It has age say what a file is encrypted to, also when there is no key to try.
	all := append([]age.Identity{noKey{}}, k.Given...)
	if scrypt, err := age.NewScryptIdentity(k.Passphrase); err == nil {
		scrypt.SetMaxWorkFactor(maxWorkFactor)
		all = append(all, scrypt)
	}
	if k.Own != nil {
		if own, err := age.ParseX25519Identity(k.Own.SnapshotKey); err == nil {
			all = append(all, own)
		}
	}
	return all
}

type noKey struct{}

func (noKey) Unwrap([]*age.Stanza) ([]byte, error) { return nil, age.ErrIncorrectIdentity }

// decrypt returns source itself if it isn't encrypted.
func (k Keys) decrypt(source *bufio.Reader) (*bufio.Reader, error) {
	start, _ := source.Peek(len(ageMagic))
	if len(start) == 0 {
		return nil, errors.New("the file is empty\nName a backup that `nacelle snapshot save` or the schedule wrote")
	}
	if string(start) != ageMagic {
		return source, nil
	}
	// age puts no bound on a header.
	bounded := &io.LimitedReader{R: source, N: maxSmallFile}
	plain, err := age.Decrypt(bounded, k.identities()...)
	bounded.N = math.MaxInt64
	mismatch, isMismatch := errors.AsType[*age.NoIdentityMatchError](err)
	switch {
	case err == nil:
		return bufio.NewReader(plain), nil
	case !isMismatch:
		return nil, damaged(err)
	case slices.Contains(mismatch.StanzaTypes, "scrypt") && k.Passphrase == "":
		return nil, fmt.Errorf("%w with a passphrase\nGive it with --passphrase-file", ErrNeedsKey)
	case slices.Contains(mismatch.StanzaTypes, "scrypt"):
		return nil, errors.New("the passphrase is wrong\nGive the one that the backup was saved with")
	case len(k.Given) == 0:
		return nil, fmt.Errorf("%w to a key\nGive a recipient's private key, or what `nacelle snapshot key` printed, with --key-file", ErrNeedsKey)
	default:
		return nil, errors.New("the key is wrong: the backup is encrypted to another\nGive a recipient's private key, or what `nacelle snapshot key` printed for that cluster")
	}
}
