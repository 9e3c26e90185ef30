package server

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

type identityKey struct {
	Name        string `json:"name"`
	Active      bool   `json:"active"`
	Certificate string `json:"certificate,omitempty"`
	Secret      string `json:"secret"`
}

func TestLogHoldsNoSecret(t *testing.T) {
	t.Parallel()
	for _, verbosity := range []string{"0", "5"} {
		t.Run("verbosity "+verbosity, func(t *testing.T) {
			s := localserver.Start(t, "-v", verbosity)
			admin := s.Admin(t)
			const value = "a-value-that-is-secret"
			createSecret(t, admin, "password", value)
			token := newToken(t, s)
			_, err := whoAmI(t, s.WithToken(t, token))
			must(t, err)
			const wrongSecret = "0123456789abcdef"
			if _, err := whoAmI(t, s.WithToken(t, token[:7]+wrongSecret)); !apierrors.IsUnauthorized(err) {
				t.Errorf("a wrong token: got %v", err)
			}
			issued, err := admin.CoreV1().ServiceAccounts("default").CreateToken(t.Context(),
				"default", &authenticationv1.TokenRequest{}, create)
			must(t, err)
			_, err = whoAmI(t, s.WithToken(t, issued.Status.Token))
			must(t, err)
			s.Nacelle(t, "token", "delete", token).OK(t)
			s.Stop(t)

			secrets := []string{value, token[7:], wrongSecret, issued.Status.Token, "PRIVATE KEY", string(s.Config(t).KeyData)}
			id := decode[map[string]json.RawMessage](t, readFile(t, s.DataDir, "identity.json"))
			for _, kind := range []string{"clusterCAs", "frontProxyCAs", "etcdCAs", "serviceAccountKeys", "encryptionKeys"} {
				secret := decode[[]identityKey](t, string(id[kind]))[0].Secret
				if pemLines := strings.Split(secret, "\n"); len(pemLines) > 1 {
					secret = pemLines[1]
				}
				secrets = append(secrets, secret)
			}
			log := s.Log(t)
			for _, secret := range secrets {
				// The last form is how %v prints a Secret's bytes.
				for _, form := range []string{
					secret, base64.StdEncoding.EncodeToString([]byte(secret)), strings.Trim(fmt.Sprintf("%d", []byte(secret)), "[]"),
				} {
					if strings.Contains(log, form) {
						t.Errorf("the log holds %q", form)
					}
				}
			}
			if count := len(lines(log)); (count <= 12) != (verbosity == "0") {
				t.Errorf("the log has %d lines; want at most a dozen by default, and upstream's too when verbose", count)
			}
		})
	}
}
