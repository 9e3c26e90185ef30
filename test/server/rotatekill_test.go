package server

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

var phasesOf = map[string][]string{
	"certs":               {"sign"},
	"admin":               {"drop"},
	"ca":                  {"trust", "overlap", "sign", "drop"},
	"etcd-ca":             {"trust", "sign", "drop"},
	"service-account-key": {"trust", "sign", "overlap", "drop"},
	"encryption-key":      {"trust", "sign", "replicate", "drop"},
}

type storedKey struct{ Name string }

type storedIdentity struct {
	Rotations                                                              []struct{ Kind, Phase string }
	ClusterCAs, FrontProxyCAs, EtcdCAs, ServiceAccountKeys, EncryptionKeys []storedKey
}

func readIdentity(t *testing.T, s *localserver.Server) storedIdentity {
	t.Helper()
	return decode[storedIdentity](t, readFile(t, s.DataDir, "identity.json"))
}

// killAtEveryPhase runs the rotations side by side. As each phase begins, it kills the server that many times.
func killAtEveryPhase(t *testing.T, s *localserver.Server, times int, kinds ...string) {
	const secrets = 40
	prefix := strings.Join(kinds, "-")
	for i := range secrets {
		createSecret(t, s.Admin(t), fmt.Sprint(prefix, i), fmt.Sprint("value-", i))
	}
	killedAt := map[string][]string{}
	// Every phase lasts two seconds or more, so none slips by.
	newPhases := func() map[string]string {
		found := map[string]string{}
		for _, r := range readIdentity(t, s).Rotations {
			if !slices.Contains(killedAt[r.Kind], r.Phase) {
				found[r.Kind] = r.Phase
			}
		}
		return found
	}
	ready := func() bool {
		if !s.Running() {
			t.Fatalf("the server didn't come up after a kill at %v:\n%s", killedAt, s.Log(t))
		}
		return strings.Contains(s.Log(t), `"Ready"`)
	}
	var asking <-chan struct{}
	// askForNext reports whether all have begun. A command that a kill made fail is run again.
	askForNext := func() bool {
		next := slices.IndexFunc(kinds, func(kind string) bool { return killedAt[kind] == nil })
		select {
		case <-asking:
			asking = nil
		default:
			if next >= 0 && asking == nil {
				args := []string{"rotate", kinds[next], "--wait=false"}
				if slices.Contains(phasesOf[kinds[next]], "overlap") {
					args = append(args, "--overlap=0")
				}
				asking = s.BeginNacelle(t, args...)
			}
		}
		return next < 0
	}
	for killsLeft, ended := 0, false; !ended; {
		eventually(t, "the rotations to go on", func() error {
			if len(newPhases()) > 0 || ready() && killsLeft > 0 {
				return nil
			}
			ended = ready() && askForNext() && len(readIdentity(t, s).Rotations) == 0
			return unless(ended, "they are at %v", killedAt)
		})
		s.Kill(t)
		for kind, phase := range newPhases() {
			killedAt[kind], killsLeft = append(killedAt[kind], phase), times
		}
		killsLeft--
		s.Launch(t)
	}
	for _, kind := range kinds {
		want.Equal(t, killedAt[kind], phasesOf[kind])
	}

	s.AwaitReady(t) // it has just started, so it has read each Secret with the keys that are left
	for i := range secrets {
		secret, err := s.Admin(t).CoreV1().Secrets("default").Get(t.Context(), fmt.Sprint(prefix, i), get)
		must(t, err)
		want.Equal(t, string(secret.Data["key"]), fmt.Sprint("value-", i))
	}
	s.Nacelle(t, "status", "--kubeconfig", s.Kubeconfig()).OK(t)
}

func wantAllKeysReplaced(t *testing.T, before, after storedIdentity) {
	t.Helper()
	lists := func(id storedIdentity) [][]storedKey {
		return [][]storedKey{id.ClusterCAs, id.FrontProxyCAs, id.EtcdCAs, id.ServiceAccountKeys, id.EncryptionKeys}
	}
	for i, keys := range lists(after) {
		if len(keys) != 1 || keys[0] == lists(before)[i][0] {
			t.Errorf("got keys %v after %v, want one new key", keys, lists(before)[i])
		}
	}
}

func TestKillAtEveryPhaseOfEveryRotation(t *testing.T) {
	s := localserver.Start(t)
	before := readIdentity(t, s)
	killAtEveryPhase(t, s, 1, slices.Sorted(maps.Keys(phasesOf))...)
	wantAllKeysReplaced(t, before, readIdentity(t, s))
}
