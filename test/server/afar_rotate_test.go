package server

import (
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/authority"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func (a afar) rotate(t *testing.T, kubeconfig, args string) (progress string) {
	t.Helper()
	result := a.as(t, kubeconfig, "rotate "+args)
	result.OK(t)
	return result.Stderr
}

func awaitNoRotation(t *testing.T, s *localserver.Server) {
	t.Helper()
	eventually(t, "the rotation to end", func() error {
		running := readIdentity(t, s).Rotations
		return unless(len(running) == 0, "%v is running", running)
	})
}

func TestRotatingFromAfar(t *testing.T) {
	t.Parallel()
	a := startWithAfar(t, "--dns=false")
	s := a.server
	before := readIdentity(t, s)

	t.Run("what only the host may ask for", func(t *testing.T) {
		own := authority.New(t, "own", nil, nil)
		a.WriteFile(t, "own.pem", own.CertPEM+own.KeyPEM)
		for args, refusal := range map[string]string{
			"etcd-ca":                           "etcd's CA can't be rotated from afar",
			"ca --ca-cert own.pem":              "the API takes no CA's key",
			"service-account-key --overlap 31d": "--overlap can be at most 30d",
			"ca --skip-node a_b":                `"a_b" is not the name of a node`,
		} {
			wantFailure(t, a.as(t, "admin", "rotate "+args), refusal)
		}
		want.Equal(t, readIdentity(t, s), before)
		a.awaitAudited(t, "admin post /nacelle/v1/rotate/etcd-ca 409")
	})
	t.Run("a rotation is followed to its end", func(t *testing.T) {
		wantText(t, a.rotate(t, "admin", "encryption-key"), "Rotating encryption-key: phase ", "The rotation of encryption-key has ended")
		after := readIdentity(t, s)
		must(t, unless(len(after.Rotations) == 0 && after.EncryptionKeys[0] != before.EncryptionKeys[0], "got %+v", after))
		a.awaitAudited(t, "admin post /nacelle/v1/rotate/encryption-key 200")
	})
	t.Run("a replica that hasn't heard of a rotation doesn't say that it has ended", func(t *testing.T) {
		wantAnswer(t, s.Config(t), "GET", "/nacelle/v1/rotate/ca?id=new&generation=1000000", "", "200 OK {}")
	})
	t.Run("admin", func(t *testing.T) {
		old := s.Admin(t)
		wantText(t, a.rotate(t, "admin", "admin"), "Every copy of the admin's kubeconfig stops working", "Secret NAME-kubeconfig",
			"has ended this kubeconfig's access, and goes on by itself")
		awaitNoRotation(t, s)
		wantUnauthorized(t, old)
		wantRefusal(t, a.as(t, "admin", "rotate certs"), "this admin kubeconfig was revoked")
		a.fetchAdmin(t)
	})
	t.Run("ca", func(t *testing.T) {
		wantText(t, a.rotate(t, "admin", "ca --overlap 2d"),
			"stops working when the overlap ends", "phase overlap, waiting for the overlap to end", "goes on by itself")
		a.awaitAudited(t, "admin post /nacelle/v1/rotate/ca?overlap=48h0m0s 200")
		wantFailure(t, a.as(t, "admin", "rotate ca --overlap 3d"), "it can only be shortened")

		t.Log("A kubeconfig from during the overlap outlasts the rotation, and the command goes on with it once it is in the file.")
		grantAdmin(t, s, "carol", localserver.Client(t, a.issue(t, "carol", "--user carol")))
		a.WriteFile(t, "replaced", readFile(t, a.Path("admin")))
		follower := a.Command(t, "rotate", "ca", "--overlap", "5m", "--kubeconfig", "replaced")
		var progress strings.Builder
		follower.Stderr = &progress
		must(t, follower.Start())
		a.awaitAudited(t, "admin post /nacelle/v1/rotate/ca?overlap=5m0s 200")
		a.WriteFile(t, "replaced", readFile(t, a.Path("carol")))

		wantText(t, a.rotate(t, "admin", "ca --overlap 0"), "already running", "has ended this kubeconfig's access")
		must(t, follower.Wait())
		wantText(t, progress.String(), "The rotation of ca has ended. Take a new backup")
		after := readIdentity(t, s)
		must(t, unless(len(after.Rotations) == 0 && after.ClusterCAs[0] != before.ClusterCAs[0], "got %+v", after))
	})
	t.Run("requests are limited", func(t *testing.T) {
		for requests := 1; ; requests++ {
			body, _ := s.Admin(t).RESTClient().Post().AbsPath("/nacelle/v1/rotate/etcd-ca").DoRaw(t.Context())
			if strings.Contains(string(body), "20 requests for rotations a minute") {
				break
			}
			must(t, unless(requests < 100, "after %d requests: %s", requests, body))
		}
	})
}
