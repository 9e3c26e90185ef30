package rotation

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/filelock"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// A request reaches the sidecar through a file in the run directory, because only the sidecar can write the identity.
// `nacelle rotate` writes that file, or with --kubeconfig asks the server to.

const answerTimeout = time.Minute

// Answer is the sidecar's reply to a Request.
type Answer struct {
	RequestID string `json:"requestID"`
	// RotationID identifies the rotation that the request began or changed.
	RotationID string `json:"rotationID,omitempty"`
	// Generation is the identity's generation after the request. A replica with an earlier one hasn't heard of it yet.
	Generation int64 `json:"generation,omitempty"`
	// Refusal is the error, if the request was refused.
	Refusal string `json:"refusal,omitempty"`
}

// Resumed reports whether the rotation was already running before the request.
func (a Answer) Resumed() bool { return a.RotationID != a.RequestID }

func newID() string { return strings.ToLower(rand.Text()[:8]) }

// Submit sends the request to the sidecar, and returns once the rotation appears in the server's status.
func Submit(ctx context.Context, run rundir.Dir, request Request) (Answer, error) {
	lock, err := filelock.Wait(string(run))
	if err != nil {
		return Answer{}, err
	}
	defer lock.Release()
	request.ID, request.Expires = newID(), time.Now().Add(answerTimeout)
	if err := rundir.WriteJSON(run, rundir.RotationRequest, request); err != nil {
		return Answer{}, err
	}
	// The request may hold a CA's key. If this process is killed first, the sidecar removes the file when it expires.
	defer func() { _ = os.Remove(run.Path(rundir.RotationRequest)) }()

	ctx, cancel := context.WithDeadline(ctx, request.Expires)
	defer cancel()
	for lifecycle.Sleep(ctx, 50*time.Millisecond) {
		answer, _ := rundir.ReadJSON[Answer](run, rundir.RotationAnswer)
		if answer.RequestID != request.ID {
			continue
		}
		if answer.Refusal != "" {
			return answer, errors.New(answer.Refusal)
		}
		return answer, nil
	}
	return Answer{}, errors.New("the sidecar hasn't answered\nSee `nacelle status`, and then run this again")
}

// HandleRequest applies the pending request to the identity, if there is one. The caller must update the run directory
// and then call sendAnswer, which is never nil.
func HandleRequest(ctx context.Context, run rundir.Dir, store identity.Store, inputs Inputs) (sendAnswer func() error, err error) {
	noAnswer := func() error { return nil }
	request, err := rundir.ReadJSON[Request](run, rundir.RotationRequest)
	if errors.Is(err, fs.ErrNotExist) {
		return noAnswer, nil
	}
	if err != nil || inputs.Now.After(request.Expires) {
		return noAnswer, os.Remove(run.Path(rundir.RotationRequest))
	}
	if last, _ := rundir.ReadJSON[Answer](run, rundir.RotationAnswer); last.RequestID == request.ID { // already answered
		return noAnswer, nil
	}
	answer := Answer{RequestID: request.ID}
	updated, refusal := identity.Update(ctx, store, func(id *identity.Identity) (bool, error) {
		running, err := request.Apply(id, inputs)
		if err == nil {
			answer.RotationID = running.ID
		}
		return true, err
	})
	if refusal != nil {
		answer.Refusal = refusal.Error()
	} else {
		answer.Generation = updated.Generation
	}
	return func() error { return rundir.WriteJSON(run, rundir.RotationAnswer, answer) }, nil
}
