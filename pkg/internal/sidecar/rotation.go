package sidecar

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

func (s *Sidecar) host(now time.Time) rotation.Host {
	return rotation.Host{CAFiles: s.CAFiles, APINames: s.settings().APINames, Now: now.UTC().Truncate(time.Second)}
}

func (s *Sidecar) replicas() int {
	if s.Pod == nil {
		return 1
	}
	return s.Pod.Tenant.Replicas()
}

// tendCredentials is one round: what the command line, the chart and the server
// say goes into the identity, and the identity into the files.
func (s *Sidecar) tendCredentials(ctx context.Context) error {
	answer, acceptErr := rotation.Accept(ctx, s.Run, s.Store, s.host(time.Now()))
	// Certificates must be renewed even if the hosting cluster is down, so this failure stands apart.
	_ = s.report(ctx, "rotating", errors.Join(acceptErr, s.updateRotations(ctx)))
	if err := s.Issue(ctx, time.Now()); err != nil {
		return err
	}
	return answer()
}

// notices returns the warnings for the status, a line each.
func (s *Sidecar) notices(id *identity.Identity, now time.Time) string {
	text := s.host(now).Notice(id)
	if s.Pod != nil {
		text += "\n" + rotation.DeclaredNotice(s.Pod.Tenant.Annotation(rotation.Annotation), id)
	}
	return strings.TrimSpace(text)
}

func (s *Sidecar) updateRotations(ctx context.Context) error {
	applied, _ := rundir.ReadJSON[[]string](s.Run, rundir.Applied) // missing until the server has written it
	var refusal error
	_, err := identity.Update(ctx, s.Store, func(id *identity.Identity) (changed bool, _ error) {
		ordinal := 0
		if s.Pod != nil {
			ordinal = s.Pod.Host.Ordinal
			changed, refusal = rotation.ApplyDeclared(s.Pod.Tenant.Annotation(rotation.Annotation), id, s.host(time.Now()))
		}
		return rotation.Acknowledge(id, ordinal, applied) || changed, nil
	})
	return errors.Join(err, refusal)
}

// watchMailbox begins a round whenever the command line or the server has written something, until ctx ends.
func (s *Sidecar) watchMailbox(ctx context.Context) {
	for ctx.Err() == nil {
		unchanged, cancel := s.Run.UntilChanged(ctx, rundir.RotationRequest, rundir.Applied)
		s.Changed.Pull()
		<-unchanged.Done()
		cancel()
	}
}
