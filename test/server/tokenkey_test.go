package server

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"math/big"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

type issuerMetadata struct {
	Issuer     string
	KeysURI    string   `json:"jwks_uri"`
	Algorithms []string `json:"id_token_signing_alg_values_supported"`
}

func discoverIssuer(t *testing.T, s *localserver.Server) issuerMetadata {
	t.Helper()
	return decode[issuerMetadata](t, getRaw(t, s.Admin(t), "/.well-known/openid-configuration"))
}

func fromBase64(t *testing.T, text string) []byte {
	t.Helper()
	data, err := base64.RawURLEncoding.DecodeString(text)
	must(t, err)
	return data
}

// issueToken returns a service account's token, and the algorithm in its header.
func issueToken(t *testing.T, s *localserver.Server) (token, algorithm string) {
	t.Helper()
	issued, err := s.Admin(t).CoreV1().ServiceAccounts("default").CreateToken(t.Context(),
		"default", &authenticationv1.TokenRequest{}, create)
	must(t, err)
	header, _, _ := strings.Cut(issued.Status.Token, ".")
	return issued.Status.Token, decode[struct{ Alg string }](t, string(fromBase64(t, header))).Alg
}

// wantRS256 verifies a new token as a cloud does: with the one published key, and no other algorithm.
func wantRS256(t *testing.T, s *localserver.Server) {
	t.Helper()
	want.Equal(t, discoverIssuer(t, s).Algorithms, []string{"RS256"})
	token, algorithm := issueToken(t, s)
	keys := decode[struct{ Keys []struct{ N, E string } }](t, getRaw(t, s.Admin(t), "/openid/v1/jwks")).Keys
	if algorithm != "RS256" || len(keys) != 1 {
		t.Fatalf("got a token with %s and %d published keys, want RS256 and one", algorithm, len(keys))
	}
	key := rsa.PublicKey{
		N: new(big.Int).SetBytes(fromBase64(t, keys[0].N)), E: int(new(big.Int).SetBytes(fromBase64(t, keys[0].E)).Int64()),
	}
	dot := strings.LastIndex(token, ".")
	digest := sha256.Sum256([]byte(token[:dot]))
	must(t, rsa.VerifyPKCS1v15(&key, crypto.SHA256, digest[:], fromBase64(t, token[dot+1:])))
	_, err := whoAmI(t, s.WithToken(t, token))
	must(t, err)
}

func TestNewClusterWithAnRSAKey(t *testing.T) {
	t.Parallel()
	s := localserver.New(t)
	s.Args = []string{"--config", s.WriteFile(t, "nacelle.yaml", "serviceAccountKeyType: rsa\n")}
	s.Start(t)
	wantRS256(t, s)
	want.Equal(t, discoverIssuer(t, s).KeysURI, "https://kubernetes.default.svc.cluster.local/openid/v1/jwks")
}

func TestMovingToAnRSAKeyAndAnIssuerOfOnesOwn(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t)
	old, algorithm := issueToken(t, s)
	want.Equal(t, algorithm, "ES256")
	s.Args = []string{"--service-account-key-type=rsa", "--apiserver-arg=service-account-issuer=https://id.example.test/acme/"}
	s.Restart(t)

	metadata := discoverIssuer(t, s)
	want.Equal(t, metadata, issuerMetadata{
		"https://id.example.test/acme/", "https://id.example.test/acme/openid/v1/jwks", []string{"ES256"},
	})
	awaitStatus(t, s, "advice to rotate", says("nacelle rotate service-account-key"))
	_, err := whoAmI(t, s.WithToken(t, old))
	must(t, err)

	wantText(t, rotate(t, s, "service-account-key", "--overlap", "0", "--skip-pods"), "has ended")
	wantRS256(t, s)
	wantUnauthorized(t, s.WithToken(t, old))
	awaitStatus(t, s, "the advice to go", func(status string) bool { return !strings.Contains(status, "--service-account-key-type") })
}
