package server

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

func TestJoinRefusals(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t)
	token, hash, expired := newToken(t, s), caHash(t, s), newToken(t, s)
	patch := fmt.Appendf(nil, `{"stringData":{"expiration":%q}}`, time.Now().Add(-time.Minute).Format(time.RFC3339))
	_, err := s.Admin(t).CoreV1().Secrets("kube-system").Patch(t.Context(),
		"bootstrap-token-"+expired[:6], types.MergePatchType, patch, metav1.PatchOptions{})
	must(t, err)
	eventually(t, "the token to expire", func() error {
		_, err := whoAmI(t, s.WithToken(t, expired))
		return unless(apierrors.IsUnauthorized(err), "got %v", err)
	})
	// A port that is bound but doesn't listen refuses connections, and no other program can take it.
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	defer func() { must(t, syscall.Close(socket)) }()
	must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	must(t, err)
	closed := fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port)

	for _, test := range []struct{ name, endpoint, token, hash, cause, fix string }{
		{"wrong token", s.Address, token[:7] + "0123456789abcdef", hash, "token " + token[:6] + " is wrong", "nacelle token create"},
		{"unknown token", s.Address, "abcdef.0123456789abcdef", hash, "the cluster doesn't know it", "nacelle token create"},
		{"expired token", s.Address, expired, hash, "has expired", "nacelle token create"},
		{"malformed token", s.Address, token[:20], hash, "the token is malformed", "nacelle token create"},
		{
			"wrong CA hash", "HTTPS://" + s.Address + "/", token, "sha256:" + strings.Repeat("0", 64),
			"does not match --ca-hash", "Copy the line again",
		},
		{"malformed CA hash", s.Address, token, "sha256:abc", "64 hex digits", "nacelle token create"},
		{"unreachable endpoint", closed, token, hash, "can't reach " + closed, "Check the endpoint"},
	} {
		t.Run(test.name, func(t *testing.T) {
			result := s.Run(t, "join", test.endpoint, "--token", test.token, "--ca-hash", test.hash,
				"--node-name", "worker", "--cri-socket", s.Path("absent.sock"))
			if strings.Contains(result.Stderr, test.token[7:]) {
				t.Errorf("the error repeats the token: %s", result.Stderr)
			}
			if !strings.HasPrefix(test.name, "malformed") {
				wantText(t, result.Stderr, "preflight root: joining needs root",
					"preflight runtime: no container runtime answers", "install and start containerd")
			}
			result.Stderr = regexp.MustCompile(`(?m)^preflight \w+: .*\n`).ReplaceAllString(result.Stderr, "")
			wantRefusal(t, result, test.cause, test.fix)
		})
	}
	requests, err := s.Admin(t).CertificatesV1().CertificateSigningRequests().List(t.Context(), list)
	must(t, errors.Join(err, unless(len(requests.Items) == 0, "a refused join asked for a certificate")))
}
