package sidecar

import (
	"errors"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// writeForSnapshots must precede the keys' own files, so that a backup holds every key that the server may have used.
func (s *Sidecar) writeForSnapshots(id *identity.Identity) error {
	encoded, err := id.Encode()
	if err != nil {
		return err
	}
	return errors.Join(s.Run.Write(rundir.Identity, encoded), rundir.WriteJSON(s.Run, rundir.Settings, s.settingsFor(id)))
}
