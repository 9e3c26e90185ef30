package rotation

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

const standardInput = "-"

// CAFiles name a CA of the user's own.
type CAFiles struct{ Cert, Key string }

// Declare ties the settings to set. use says what the CA is for.
func (f *CAFiles) Declare(set *config.Set, use string) {
	path := func(text string) (string, error) {
		if text == standardInput {
			return text, nil
		}
		return config.Path(text)
	}
	config.Value(set, &f.Cert, "ca-cert", "", "PEM `file` of your own CA and of its issuers, "+use, path)
	config.Value(set, &f.Key, "ca-key", "", "PEM `file` of that CA's key (default: the same file)", path)
}

// SuppliedCA is the content of CAFiles.
type SuppliedCA struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// IsZero reports whether no CA was given.
func (s SuppliedCA) IsZero() bool { return s == SuppliedCA{} }

// Read returns the zero SuppliedCA if no file is named. "-" is input, unless that is nil.
func (f CAFiles) Read(input io.Reader) (supplied SuppliedCA, err error) {
	if f.Cert == "" && f.Key != "" {
		return supplied, errors.New("--ca-key needs --ca-cert")
	} else if f.Cert == "" {
		return supplied, nil
	}
	if supplied.Cert, err = readPEM("--ca-cert", f.Cert, input); err != nil {
		return supplied, err
	}
	if supplied.Key = supplied.Cert; f.Key != "" && f.Key != f.Cert {
		supplied.Key, err = readPEM("--ca-key", f.Key, input)
	}
	return supplied, err
}

func readPEM(flag, path string, input io.Reader) (string, error) {
	if path != standardInput || input == nil {
		file, err := os.Open(path)
		if err != nil {
			return "", fmt.Errorf("%s: %w", flag, err)
		}
		defer file.Close()
		input = file
	}
	data, err := io.ReadAll(io.LimitReader(input, pki.MaxSuppliedSize+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", flag, err)
	case len(data) == 0:
		return "", fmt.Errorf("%s: %s is empty", flag, path)
	case len(data) > pki.MaxSuppliedSize:
		return "", fmt.Errorf("%s: %s is larger than %d KiB", flag, path, pki.MaxSuppliedSize>>10)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(text), err
}

// Parse checks that the CA can serve a cluster whose API has those names.
func (s SuppliedCA) Parse(apiNames []string, now time.Time) (pki.CA, error) {
	ca, err := pki.ParseSupplied([]byte(s.Cert), []byte(s.Key), now)
	if err == nil {
		err = ca.CanIssue(apiNames, now)
	}
	if err != nil {
		return pki.CA{}, fmt.Errorf("can't use the CA in --ca-cert and --ca-key: %w", err)
	}
	return ca, nil
}

// NewIdentity makes a cluster's first identity, around the user's CA if one is named.
func (h Host) NewIdentity() (*identity.Identity, error) {
	id, idErr := identity.New(h.Now)
	supplied, readErr := h.CAFiles.Read(nil)
	if err := errors.Join(idErr, readErr); err != nil || supplied.IsZero() {
		return id, err
	}
	ca, err := supplied.Parse(h.APINames, h.Now)
	if err != nil {
		return nil, err
	}
	key, err := identity.Supplied(ca, h.Now)
	id.ClusterCAs = key.Alone()
	return id, err
}

// Notice says so if the user's CA is not the cluster's, and no rotation leads to it.
func (h Host) Notice(id *identity.Identity) string {
	supplied, err := h.CAFiles.Read(nil)
	certs, _ := pki.ParseCerts([]byte(supplied.Cert))
	if err != nil || supplied.IsZero() || slices.ContainsFunc(certs, among(id.ClusterCAs)) {
		return ""
	}
	return "The CA in --ca-cert is not the cluster's. To move to it, run `nacelle rotate ca`."
}
