package server

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

var tokenPattern = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)

type tokenInfo struct {
	ID, Description string
	Expires         time.Time
}

// TestTokens tests `nacelle token create`, `list` and `delete`.
func TestTokens(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t, "--endpoint", "[::1]:7443")
	for form, want := range map[string]string{
		"join":       "nacelle join '[::1]:7443' --token TOKEN --ca-hash " + caHash(t, s) + "\n",
		"kubeadm":    "kubeadm join '[::1]:7443' --token TOKEN --discovery-token-ca-cert-hash " + caHash(t, s) + "\n",
		"cloud-init": "#cloud-config\n",
		"token":      "TOKEN\n",
	} {
		t.Run("print "+form, func(t *testing.T) {
			printed := s.Nacelle(t, "token", "create", "--print", form).OK(t)
			token := tokenPattern.FindString(printed)
			if token == "" || !strings.HasPrefix(printed, strings.ReplaceAll(want, "TOKEN", token)) {
				t.Fatalf("got %q, want %q", printed, want)
			}
			// No polling: a printed token works at once.
			who, err := whoAmI(t, s.WithToken(t, token))
			must(t, err)
			info, err := s.WithToken(t, "").CoreV1().ConfigMaps("kube-public").Get(t.Context(), "cluster-info", get)
			must(t, err)
			if who.Username != "system:bootstrap:"+token[:6] || info.Data["jws-kubeconfig-"+token[:6]] == "" {
				t.Errorf("the token is user %q, and cluster-info holds %v", who.Username, slices.Collect(maps.Keys(info.Data)))
			}
		})
	}
	t.Run("list", func(t *testing.T) {
		brief, lasting := newToken(t, s, "--ttl", "1h", "--description", "rack 7"), newToken(t, s, "--ttl", "0")
		text, asJSON := s.Nacelle(t, "token", "list").OK(t), s.Nacelle(t, "token", "list", "-o", "json").OK(t)
		wantText(t, text, brief[:6], lasting[:6], "rack 7", "never")
		if strings.Contains(text+asJSON, brief[7:]) {
			t.Error("the list shows a token's secret")
		}
		expiry := map[string]time.Time{}
		for _, info := range decode[[]tokenInfo](t, asJSON) {
			expiry[info.ID] = info.Expires
		}
		if left := time.Until(expiry[brief[:6]]); left > time.Hour || left < 50*time.Minute || !expiry[lasting[:6]].IsZero() {
			t.Errorf("got %v", expiry)
		}
	})
	t.Run("delete, by ID or full token", func(t *testing.T) {
		first, second := newToken(t, s), newToken(t, s)
		s.Nacelle(t, "token", "delete", first[:6], second).OK(t)
		for _, token := range []string{first, second} {
			eventually(t, "the token to be refused", func() error {
				_, err := whoAmI(t, s.WithToken(t, token))
				return unless(apierrors.IsUnauthorized(err), "got %v", err)
			})
		}
		wantRefusal(t, s.Nacelle(t, "token", "delete", first), "there is no token "+first[:6]+";", "nacelle token list")
	})
}
