package sidecar

import (
	"encoding/json"
	"errors"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// writeForSnapshots must precede the keys' own files, so that a backup holds every key that the server may have used.
func (s *Sidecar) writeForSnapshots(id *identity.Identity) error {
	encoded, idErr := id.Encode()
	settings, settingsErr := json.Marshal(s.settings())
	if err := errors.Join(idErr, settingsErr); err != nil {
		return err
	}
	return errors.Join(s.Run.Write(rundir.Identity, encoded), s.Run.Write(rundir.Settings, settings))
}
