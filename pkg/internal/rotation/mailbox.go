package rotation

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/filelock"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// Requests travel through the run directory, not the API. Only the sidecar can
// write the identity, and a leaked admin must not be able to replace the CA.

const answerTimeout = time.Minute

// Answer is the sidecar's to a Request.
type Answer struct {
	RequestID  string `json:"requestID"`
	RotationID string `json:"rotationID,omitempty"`
	Refusal    string `json:"refusal,omitempty"`
}

// Resumed reports whether the rotation had begun before the request.
func (a Answer) Resumed() bool { return a.RotationID != a.RequestID }

func newID() string { return strings.ToLower(rand.Text()[:8]) }

// Ask hands the request to the sidecar, and returns once the rotation shows in the server's status.
func Ask(ctx context.Context, run rundir.Dir, request Request) (Answer, error) {
	lock, err := filelock.Wait(string(run))
	if err != nil {
		return Answer{}, err
	}
	defer lock.Release()
	request.ID, request.Expires = newID(), time.Now().Add(answerTimeout)
	if err := rundir.WriteJSON(run, rundir.RotationRequest, request); err != nil {
		return Answer{}, err
	}
	defer func() { _ = os.Remove(run.Path(rundir.RotationRequest)) }() // it may hold a key; the sidecar removes one that is left

	ctx, cancel := context.WithDeadline(ctx, request.Expires)
	defer cancel()
	for lifecycle.Sleep(ctx, 50*time.Millisecond) {
		if answer, _ := rundir.ReadJSON[Answer](run, rundir.RotationAnswer); answer.RequestID == request.ID && answer.Refusal != "" {
			return answer, errors.New(answer.Refusal)
		} else if answer.RequestID == request.ID {
			return answer, nil
		}
	}
	return Answer{}, errors.New("the sidecar hasn't answered\nSee `nacelle status`, and then run this again")
}

// Accept acts on a waiting request, if there is one. The caller brings the files up to date, and then sends the answer.
func Accept(ctx context.Context, run rundir.Dir, store identity.Store, host Host) (send func() error, err error) {
	nothing := func() error { return nil }
	request, err := rundir.ReadJSON[Request](run, rundir.RotationRequest)
	if errors.Is(err, fs.ErrNotExist) {
		return nothing, nil
	} else if err != nil || host.Now.After(request.Expires) {
		return nothing, os.Remove(run.Path(rundir.RotationRequest))
	}
	if last, _ := rundir.ReadJSON[Answer](run, rundir.RotationAnswer); last.RequestID == request.ID {
		return nothing, nil
	}
	answer := Answer{RequestID: request.ID}
	if _, err := identity.Update(ctx, store, func(id *identity.Identity) (bool, error) {
		rotation, err := request.Apply(id, host)
		if err == nil {
			answer.RotationID = rotation.ID
		}
		return true, err
	}); err != nil {
		answer.Refusal = err.Error()
	}
	return func() error { return rundir.WriteJSON(run, rundir.RotationAnswer, answer) }, nil
}
