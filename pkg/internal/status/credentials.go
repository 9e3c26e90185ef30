package status

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// Credential is a certificate, a kubeconfig or a key that the control plane depends on.
type Credential struct {
	Name string `json:"name"`
	// Kind is one of the constants below.
	Kind    string    `json:"kind"`
	Created time.Time `json:"created,omitzero"`
	// Expires is zero for a key.
	Expires time.Time `json:"expires,omitzero"`
}

// The kinds of Credential.
const (
	KindCA          = "ca"
	KindCertificate = "certificate"
	KindKubeconfig  = "kubeconfig"
	KindKey         = "key"
)

// Rotation is one that has begun and not ended.
type Rotation struct {
	ID    string `json:"id"`
	Kind  string `json:"kind"`
	Phase string `json:"phase"`
	// Since is when the phase began.
	Since      time.Time `json:"since"`
	WaitingFor string    `json:"waitingFor,omitempty"`
	// Until is the earliest that the wait can end, where that is known.
	Until time.Time `json:"until,omitzero"`
	// Replicas are the ordinals of those that don't run with this phase yet.
	Replicas []int `json:"replicas,omitempty"`
	// Nodes are the first hundred that haven't followed.
	Nodes []string `json:"nodes,omitempty"`
	// OlderPods began before the new CA or key was in place, as NAMESPACE/NAME.
	OlderPods []string `json:"olderPods,omitempty"`
	// TokenSecrets hold a token that will be replaced when the overlap ends, as NAMESPACE/NAME.
	TokenSecrets []string `json:"tokenSecrets,omitempty"`
}

// Step names one phase of one rotation.
func (r Rotation) Step() string { return r.ID + "/" + r.Phase }

// Progress says in one line where the rotation is.
func (r Rotation) Progress() string {
	line := fmt.Sprintf("Rotating %s: phase %s", r.Kind, r.Phase)
	if r.WaitingFor != "" {
		line += ", waiting for " + r.WaitingFor
	}
	if len(r.Nodes) > 0 {
		line += ": " + firstFew(r.Nodes)
	}
	return line
}

// Text adds to Progress what the user should do meanwhile.
func (r Rotation) Text() string {
	text := r.Progress() + "\n"
	if len(r.OlderPods) > 0 {
		text += "These pods are older than the new " + either(r.Kind == "ca", "CA bundle", "key") +
			". Before the overlap ends, restart any whose program reads its " + either(r.Kind == "ca", "ca.crt", "token") + " only once: " + firstFew(r.OlderPods) + "\n"
	}
	if len(r.TokenSecrets) > 0 {
		text += "These Secrets get a new token when the overlap ends, and copies of the old one stop working: " + firstFew(r.TokenSecrets) + "\n"
	}
	return text
}

func firstFew(names []string) string {
	const most = 20
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and more; see `nacelle status -o json`"
	}
	return strings.Join(names, ", ")
}

func (r Report) printCredentials(table io.Writer, now time.Time) {
	fmt.Fprintln(table, "\nCREDENTIAL\tKIND\tEXPIRES")
	for _, credential := range r.Credentials {
		fmt.Fprintf(table, "%s\t%s\t%s\n", credential.Name, credential.Kind, Expiry(credential.Expires, now))
	}
	for _, rotation := range r.Rotations {
		fmt.Fprint(table, "\n", rotation.Text())
	}
}
