package access

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// shortestLifetime is the API's.
const shortestLifetime = 10 * time.Minute

// Token returns a new one, which outlasts three missed renewals unless the cluster shortens it.
func (a Account) Token(ctx context.Context, client kubernetes.Interface, renewal time.Duration) (string, error) {
	seconds := int64(max(4*renewal, shortestLifetime).Seconds())
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &seconds}}
	issued, err := client.CoreV1().ServiceAccounts(a.Namespace).CreateToken(ctx, a.Name, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return issued.Status.Token, nil
}

// Due reports whether a token is older than renewal, or halfway through its life. One that can't be read is due.
func Due(token string, renewal time.Duration, now time.Time) bool {
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	var claims struct{ Iat, Exp int64 }
	if text, err := base64.RawURLEncoding.DecodeString(payload); err != nil || json.Unmarshal(text, &claims) != nil {
		return true
	}
	return now.Sub(time.Unix(claims.Iat, 0)) >= min(renewal, time.Duration(claims.Exp-claims.Iat)*time.Second/2)
}
