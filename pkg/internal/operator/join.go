package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nacelle-k8s/nacelle/pkg/internal/joinable"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

const joinPart owned.Part = "join"

var joinKinds = []schema.GroupKind{
	{Kind: "ConfigMap"},
	{Group: rbacv1.GroupName, Kind: "Role"}, {Group: rbacv1.GroupName, Kind: "RoleBinding"},
	{Group: rbacv1.GroupName, Kind: "ClusterRole"}, {Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"},
}

// rehearsal is the last try of a join. It writes to the cluster, so one that succeeded is repeated
// only after a change, and one that failed ever more rarely.
type rehearsal struct {
	about   string
	outcome error
	began   time.Time
	again   time.Time
}

func (p *pass) checkJoin(ctx context.Context) error {
	if p.plane.Spec.AddJoinObjects {
		if err := p.addJoinObjects(ctx); err != nil {
			return problem.New("JoinObjectsFailed", "adding the join objects: %w", err)
		}
	}
	fingerprint, err := joinable.Inspect(ctx, p.served)
	if errors.Is(err, joinable.ErrObjectsMissing) {
		return problem.New("JoinObjectsMissing", "%w; spec.addJoinObjects adds them", err)
	} else if err != nil {
		return problem.New("ProbeFailed", "%w", err)
	}

	last, about := &p.rehearsal, fmt.Sprint(p.plane.Generation, p.plane.Annotations, fingerprint)
	if about == last.about && (last.outcome == nil || time.Now().Before(last.again)) {
		return last.outcome
	}
	turn := p.turnAt(p.served.Credential.Server)
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return problem.New("ProbeFailed", "waiting for other control planes' probes of the same cluster")
	}
	if about != last.about {
		*last = rehearsal{about: about, began: time.Now()}
	}
	if last.outcome = joinable.Rehearse(ctx, p.served.Connection); last.outcome != nil {
		last.outcome = problem.New("JoinRefused", "%w", last.outcome)
		last.again = time.Now().Add(min(time.Since(last.began), time.Hour))
	}
	return last.outcome
}

// turnAt lets one rehearsal run in a cluster at a time, as each changes its cluster-info.
func (o *operator) turnAt(server string) chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.turns[server] == nil {
		o.turns[server] = make(chan struct{}, 1)
	}
	return o.turns[server]
}

func (p *pass) addJoinObjects(ctx context.Context) error {
	if p.endpoint.IsZero() {
		return errors.New("the endpoint isn't known")
	}
	ca, err := p.workersCA(ctx)
	if err != nil {
		return err
	}
	facts := joinable.Cluster{Endpoint: p.endpoint, CA: ca, Version: p.plane.Status.Version}
	if p.cluster != nil {
		facts.Domain, facts.Services = p.cluster.Spec.ClusterNetwork.ServiceDomain, p.cluster.Spec.ClusterNetwork.Services.CIDRBlocks
	}
	facts.Domain = cmp.Or(facts.Domain, "cluster.local")
	objects, err := joinable.Objects(ctx, p.served, facts)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if _, err := p.served.objects.EnsureBuiltIn(ctx, joinPart, object); err != nil && !errors.Is(err, owned.ErrForeign) {
			return err
		}
	}
	return nil
}
