package status

import "time"

// Credential is a certificate that the control plane depends on.
type Credential struct {
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
}
