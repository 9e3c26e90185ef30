package selfupgrade

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/selfbinary"
)

// The former binary and the new one both use these names, so they must never change.
const (
	// workDir is beside the installed binary, so that a rename can replace that.
	workDir      = "/usr/local/bin/.nacelle-upgrade"
	newBinary    = workDir + "/new"
	formerBinary = workDir + "/former"
	attemptFile  = host.StateDir + "/upgrade.json"
	unitName     = "nacelle-upgrade.service"
	unitFile     = host.UnitDir + "/" + unitName

	// ServiceName is the os.Args[0] with which the service starts the former binary. That must then call Install.
	ServiceName = "nacelle-upgrade"
)

const unit = `[Unit]
Description=Nacelle upgrade: install a new agent, and go back if it fails
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=@` + formerBinary + ` ` + ServiceName + `
Restart=on-failure
RestartSec=2
OOMScoreAdjust=-999

[Install]
WantedBy=multi-user.target
`

// attempt is the content of attemptFile. While its status is Installing only the service writes it, and otherwise only the
// agent. Other versions read it, so add fields but never change one.
type attempt struct {
	nodeupgrade.Attempt
	Target       nodeupgrade.Version `json:"target"`
	ReadyTimeout metav1.Duration     `json:"readyTimeout"`
	// Starts counts the starts of the service.
	Starts int `json:"starts,omitempty"`
}

// loadAttempt returns the last attempt, or the zero value if there was none.
func loadAttempt() (attempt, error) {
	var a attempt
	text, err := os.ReadFile(attemptFile)
	if errors.Is(err, fs.ErrNotExist) {
		return a, nil
	} else if err != nil {
		return a, err
	}
	if err := json.Unmarshal(text, &a); err != nil {
		return attempt{}, &fs.PathError{Op: "parse", Path: attemptFile, Err: err}
	}
	return a, nil
}

func (a *attempt) save() error {
	text, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return atomicfile.Write(attemptFile, text, 0o600)
}

// enableService saves a copy of the running binary, and enables the service that runs it. Both then survive a power loss.
func enableService(ctx context.Context) error {
	self, err := selfbinary.Open()
	if err != nil {
		return err
	}
	defer self.Close()
	if err := atomicfile.Copy(formerBinary, self, 0o755, nil); err != nil {
		return err
	}
	if err := atomicfile.Write(unitFile, []byte(unit), 0o644); err != nil {
		return err
	}
	if err := host.Systemctl(ctx, "enable", unitName); err != nil {
		return err
	}
	return atomicfile.Sync(workDir+"/..", host.UnitDir, host.UnitDir+"/multi-user.target.wants")
}

// Remove stops and removes the service, and deletes the binaries that an upgrade has kept.
func Remove(ctx context.Context) error {
	if !isMissing(unitFile) {
		if err := host.Systemctl(ctx, "disable", "--now", unitName); err != nil {
			return err
		}
		if err := os.Remove(unitFile); err != nil {
			return err
		}
		if err := host.Systemctl(ctx, "daemon-reload"); err != nil {
			return err
		}
	}
	if isMissing(workDir) { // on a read-only /usr, even removing nothing fails
		return nil
	}
	return os.RemoveAll(workDir)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
