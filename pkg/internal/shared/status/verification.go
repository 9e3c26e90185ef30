package status

// These are the paths that a scheduled verification calls. Only a holder of the cluster's identity may call them.
const (
	// NewestBackupPath serves the newest scheduled backup on the replica's own volume, as it is stored. The header
	// Last-Modified says when it was taken, and BackupNameHeader where it is.
	NewestBackupPath = "/nacelle/v1/newest-backup"
	BackupNameHeader = "Nacelle-Backup"
	// VerificationPath takes a POST of an Attempt.
	VerificationPath = "/nacelle/v1/verification"
)

// Attempt is what a scheduled verification tells the server, once when it begins and once when it has ended. Other versions send and
// read it, so add fields but never change one.
type Attempt struct {
	Ended bool `json:"ended,omitempty"`
	// Problem says why an attempt that has ended failed. It is empty if the backup passed.
	Problem string `json:"problem,omitempty"`
}
