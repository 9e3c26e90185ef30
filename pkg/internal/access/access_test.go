package access

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestKubeconfigRoundTrip(t *testing.T) {
	credential := Credential{Server: "https://a.test/k8s/c-1", ServerName: "b.test", Proxy: "http://proxy.test", CA: "ca", Token: "hunter2"}
	text, err := credential.Kubeconfig("acme")
	want.NoError(t, err)
	for _, saved := range []string{string(text), "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"), strings.Replace(string(text), "current-context: admin@acme", "", 1)} {
		parsed, err := Parse([]byte(saved))
		want.NoError(t, err)
		want.Equal(t, parsed == credential, true)
	}
	want.Equal(t, strings.Contains(fmt.Sprintf("%v %+v", credential, credential), "hunter2"), false)

	// Also where no context uses it.
	_, err = Parse(append(text, "- {name: unused, user: {tokenFile: /a}}\n"...))
	want.Error(t, err, "names a file")
	_, err = Parse(nil)
	want.Error(t, err, "needs a current context")
}

func TestDue(t *testing.T) {
	issued := time.Unix(1000, 0)
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"iat":1000,"exp":87400}`)) + ".sig"
	const week = 7 * 24 * time.Hour
	want.Equal(t, Due(token, week, issued.Add(11*time.Hour)), false)
	want.Equal(t, Due(token, week, issued.Add(12*time.Hour)), true) // the cluster gave only a day
	want.Equal(t, Due(token, time.Hour, issued.Add(time.Hour)), true)
	want.Equal(t, Due("", week, issued), true)
}

func TestUniqueName(t *testing.T) {
	want.Equal(t, Owner{"a-b", "c"}.UniqueName() == Owner{"a", "b-c"}.UniqueName(), false)
	want.Equal(t, validation.IsDNS1123Label(Owner{strings.Repeat("n", 63), strings.Repeat("a", 48)}.UniqueName()), nil)
}
