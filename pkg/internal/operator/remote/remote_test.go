package remote

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestKubeconfigRoundTrip(t *testing.T) {
	credential := Credential{
		Server: "https://a.test/k8s/c-1", ServerName: "b.test", Proxy: "http://proxy.test", CA: "ca", Token: "hunter2",
	}
	text, err := credential.Kubeconfig("acme")
	want.NoError(t, err)
	withBOMAndCRLF := "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n")
	withoutCurrentContext := strings.Replace(string(text), "current-context: admin@acme", "", 1)
	for _, saved := range []string{string(text), withBOMAndCRLF, withoutCurrentContext} {
		parsed, err := Parse([]byte(saved))
		want.NoError(t, err)
		want.Equal(t, parsed == credential, true)
	}
	want.Equal(t, strings.Contains(fmt.Sprintf("%v %+v", credential, credential), "hunter2"), false)

	// A user that names a file is refused even if no context refers to it.
	_, err = Parse(append(text, "- {name: unused, user: {tokenFile: /a}}\n"...))
	want.Error(t, err, "names a file")
	_, err = Parse(nil)
	want.Error(t, err, "needs a current context")
}

func TestFromSecret(t *testing.T) {
	credential := Credential{Server: "https://a.test", CA: "ca", Token: "token"}
	text, err := credential.Kubeconfig("acme")
	want.NoError(t, err)
	secret := &corev1.Secret{Data: map[string][]byte{"value": text, "empty": {}, "bad": []byte("[")}}
	parsed, err := FromSecret(secret, "value")
	want.NoError(t, err)
	want.Equal(t, parsed == credential, true)

	for key, wantMissing := range map[string]bool{"absent": true, "empty": true, "bad": false} {
		_, err := FromSecret(secret, key)
		want.Error(t, err, "Secret")
		_, missing := errors.AsType[MissingKeyError](err)
		want.Equal(t, missing, wantMissing)
	}
}

func TestRenewalDue(t *testing.T) {
	issued := time.Unix(1000, 0)
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"iat":1000,"exp":87400}`)) + ".sig"
	const week = 7 * 24 * time.Hour
	want.Equal(t, RenewalDue(token, week, issued.Add(11*time.Hour)), false)
	want.Equal(t, RenewalDue(token, week, issued.Add(12*time.Hour)), true) // the token is valid for only a day
	want.Equal(t, RenewalDue(token, time.Hour, issued.Add(time.Hour)), true)
	want.Equal(t, RenewalDue("", week, issued), true)
}

func TestUniqueName(t *testing.T) {
	want.Equal(t, Owner{"a-b", "c"}.UniqueName() == Owner{"a", "b-c"}.UniqueName(), false)
	want.Equal(t, validation.IsDNS1123Label(Owner{strings.Repeat("n", 63), strings.Repeat("a", 48)}.UniqueName()), nil)
}

func TestAnEndlessAnswerIsCutOff(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, defaultLimit+1)) // it fails once the client has had enough
	}))
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	connection, err := Credential{Server: server.URL, CA: string(ca)}.Connect()
	want.NoError(t, err)
	defer connection.Close()
	_, err = connection.Discovery().ServerResourcesForGroupVersion("apps/v1")
	want.Error(t, err, "the answer at /apis/apps/v1 is longer than 32768 KiB")
}
