package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

const (
	fenceName = "moved.json"
	copyName  = "copy"
)

// Fence says that the cluster has moved elsewhere, so that the data beside it must not be served.
type Fence struct {
	Move string `json:"move"`
	// Copy names the copy of the data that went on.
	Copy string           `json:"copy"`
	To   cluster.Endpoint `json:"to"`
	// Epoch is the identity's at that moment. A later recovery from this data lifts the fence.
	Epoch int64 `json:"epoch"`
}

// Fence returns nil if there is none.
func (d Dir) Fence() (*Fence, error) {
	data, err := os.ReadFile(d.join(fenceName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	fence := &Fence{}
	if err == nil {
		err = json.Unmarshal(data, fence)
	}
	if err != nil {
		return nil, fmt.Errorf("the cluster has moved elsewhere, and %s can't be read: %w", d.join(fenceName), err)
	}
	return fence, nil
}

// PutFence survives a power loss.
func (d Dir) PutFence(fence Fence) error {
	data, err := json.Marshal(fence)
	if err != nil {
		return err
	}
	return atomicfile.Write(d.join(fenceName), append(data, '\n'), 0o600)
}

// LiftFence makes the data the cluster's again.
func (d Dir) LiftFence() error {
	return errors.Join(os.Remove(d.join(fenceName)), atomicfile.Sync(string(d)))
}

// NoteStagedCopy marks what is being staged as a move's, which only the other side can decide.
func (d Dir) NoteStagedCopy(name string) error {
	return os.WriteFile(d.Staged().join(copyName), []byte(name), 0o600)
}

// StagedCopy returns that name once the copy is sealed, and otherwise nothing.
func (d Dir) StagedCopy() string {
	if !exists(d.Staged().join(manifestName)) {
		return ""
	}
	name, _ := os.ReadFile(d.Staged().join(copyName))
	return string(name)
}

func (d Dir) checkNotFenced() error {
	fence, err := d.Fence()
	if fence != nil {
		return fmt.Errorf("the cluster in %s has moved to %s, and this data is out of date\nTo serve it all the same, delete %s", d, fence.To, d.join(fenceName))
	}
	return err
}
