package rotation

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

const (
	// settle lets watchers of what a phase published catch up, and requests that began before it end.
	settle = 2 * time.Second

	// mending begins the wait for an error to go away.
	mending = "this to be mended: "

	shortestPause, longestPause = 500 * time.Millisecond, 30 * time.Second
)

// Driver takes the running rotations through their phases.
type Driver struct {
	Store    identity.Store
	Client   kubernetes.Interface
	Metadata metadata.Interface
	// Replicas returns how many are wanted.
	Replicas func() int
	// Publish brings the kubeconfigs and the join command up to date wherever they are handed out.
	Publish func(context.Context) error
	// Saved is called after each change to the identity.
	Saved func()
}

// Run works until ctx ends. changed is pulled when the identity may have changed.
func (d Driver) Run(ctx context.Context, changed lifecycle.Trigger) {
	var all sync.WaitGroup
	defer all.Wait()
	// Each kind goes by itself: revoking an admin must not wait for Secrets to be rewritten.
	wakers := map[identity.Kind]lifecycle.Trigger{}
	for {
		if id, err := d.Store.Load(ctx); err == nil { // the sidecar's own round reports an error
			for _, r := range id.Rotations {
				if wakers[r.Kind] == nil {
					waker := lifecycle.NewTrigger()
					wakers[r.Kind] = waker
					all.Go(func() { d.drive(ctx, r.Kind, waker) })
				}
				wakers[r.Kind].Pull()
			}
		}
		if !changed.Wait(ctx, time.Hour) {
			return
		}
	}
}

func (d Driver) drive(ctx context.Context, kind identity.Kind, wake lifecycle.Trigger) {
	for pause := time.Hour; wake.Wait(ctx, pause); {
		id, err := d.Store.Load(ctx)
		if err != nil || id.Rotation(kind) == nil {
			pause = time.Hour
			continue
		}
		r := *id.Rotation(kind)
		wait, err := d.obstacle(ctx, id, r)
		if err != nil {
			wait = identity.Wait{For: fmt.Sprintf("%s%.500s", mending, strings.ReplaceAll(err.Error(), "\n", "; "))}
		}
		if wait.For == "" && !lifecycle.Sleep(ctx, settle) || ctx.Err() != nil {
			return
		}
		if err := d.record(ctx, r, wait); err != nil && ctx.Err() == nil {
			logging.Log().Error(err, "Saving a rotation's progress failed; trying again", "kind", kind)
		}
		// A phase that has lasted long is likely to last longer.
		pause = min(max(time.Since(r.Since)/20, shortestPause), longestPause)
	}
}

// record saves what the rotation waits for. If that is nothing, it goes on to the next phase.
func (d Driver) record(ctx context.Context, seen identity.Rotation, wait identity.Wait) error {
	changed := false
	id, err := identity.Update(ctx, d.Store, func(id *identity.Identity) (bool, error) {
		r := id.Rotation(seen.Kind)
		changed = r != nil && r.Step() == seen.Step() && reflect.DeepEqual(r.Options, seen.Options)
		if changed && wait.For == "" {
			id.Advance(r.Kind, time.Now().UTC().Truncate(time.Second))
		} else if changed {
			changed = wait.For != r.Waiting.For || !reflect.DeepEqual(wait.Nodes, r.Waiting.Nodes)
			r.Waiting = wait
		}
		return changed, nil
	})
	if err != nil || !changed {
		return err
	}
	d.Saved()
	if r := id.Rotation(seen.Kind); r == nil {
		logging.Log().Info("A rotation has ended", "kind", seen.Kind)
	} else if r.Phase != seen.Phase {
		logging.Log().Info("A rotation goes on", "kind", r.Kind, "phase", r.Phase)
	}
	return nil
}

// check does a part of a phase's work, and says what that part still waits for.
type check func(context.Context, *identity.Identity, identity.Rotation) (identity.Wait, error)

func (d Driver) checks(r identity.Rotation) []check {
	type step struct {
		identity.Kind
		identity.Phase
	}
	if own, found := map[step][]check{
		{identity.CA, identity.Trust}:   {d.replicas, d.bundles, d.published},
		{identity.CA, identity.Overlap}: {d.replicas, d.published, d.nodesAndOverlap},
		{identity.CA, identity.Sign}:    {d.replicas, d.nodes, d.joiningNodes},
		{identity.CA, identity.Drop}:    {d.replicas, d.pruneAuthentication, d.bundles, d.published, d.nodes},

		{identity.ServiceAccountKey, identity.Trust}:   {d.replicas, keyCaches},
		{identity.ServiceAccountKey, identity.Overlap}: {overlap, d.podTokens, d.replaceLegacyTokens},
		{identity.ServiceAccountKey, identity.Drop}:    {d.replicas, tokenCaches},

		{identity.EncryptionKey, identity.Sign}: {d.replicas, d.rewriteSecrets},
		// Again, since a recovery or a restore may have gone back to data from before the rewrite.
		{identity.EncryptionKey, identity.Replicate}: {d.replicas, d.rewriteSecrets},

		{identity.AdminAccess, identity.Drop}: {d.rebindAdmin, d.published, d.replicas},
		{identity.Certs, identity.Sign}:       {d.replicas, d.published},
	}[step{r.Kind, r.Phase}]; found {
		return own
	}
	return []check{d.replicas}
}

func (d Driver) obstacle(ctx context.Context, id *identity.Identity, r identity.Rotation) (identity.Wait, error) {
	if len(r.Kind.Phases()) == 0 {
		return identity.Wait{}, errors.New("only the newer Nacelle that began it can go on")
	}
	for _, check := range d.checks(r) {
		if wait, err := check(ctx, id, r); err != nil || wait.For != "" {
			return wait, err
		}
	}
	return identity.Wait{}, nil
}

func (d Driver) replicas(ctx context.Context, _ *identity.Identity, r identity.Rotation) (identity.Wait, error) {
	report, err := status.Fetch(ctx, d.Client)
	if err != nil {
		return identity.Wait{}, err
	}
	// One that is being scaled away serves until it has left.
	ordinals := behind(r, max(d.Replicas(), len(report.Members)))
	switch {
	case len(ordinals) == 0:
		return identity.Wait{}, nil
	case len(report.Members) > 0:
		return identity.Wait{For: "replica " + strings.Trim(fmt.Sprint(ordinals), "[]")}, nil
	case r.Kind == identity.EtcdCA && r.Phase == identity.Trust:
		return identity.Wait{For: "you to restart the server"}, nil
	}
	return identity.Wait{For: "the server"}, nil
}

func (d Driver) published(ctx context.Context, _ *identity.Identity, _ identity.Rotation) (identity.Wait, error) {
	return identity.Wait{}, d.Publish(ctx)
}

// until waits for a moment, if that lies ahead.
func until(what string, moment time.Time) identity.Wait {
	if moment = moment.UTC().Truncate(time.Second); time.Now().Before(moment) {
		return identity.Wait{For: what + ", at " + moment.Format(time.RFC3339), Until: moment}
	}
	return identity.Wait{}
}

func overlap(_ context.Context, _ *identity.Identity, r identity.Rotation) (identity.Wait, error) {
	return until("the overlap to end", r.Since.Add(r.Overlap)), nil
}
