package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
)

// This file lists and watches without client-go's reflector. That retries a refused connection in silence, for up to half a
// minute at a time, and the user must be told at once that what they see is out of date.

const (
	// The control planes and the Leases have a short watch, so that its renewal shows that what was read still holds.
	shortWatch, longWatch = 10 * time.Second, 30 * time.Minute
	// watchGrace is how long after its timeout a watch must have ended.
	watchGrace = 10 * time.Second
	// planesPause and otherPause are the waits before listing again.
	planesPause, otherPause = time.Second, 5 * time.Second
	// loginPause is the wait after a login plugin has failed. Each attempt may print errors, or open a browser.
	loginPause = 30 * time.Second
)

// errNotRead is the error of a resource until its first list has ended.
var errNotRead = errors.New("the cluster has not sent them yet")

// Follower keeps a Snapshot up to date.
type Follower struct {
	*Source
	// Changed fires whenever the Snapshot may have changed.
	Changed lifecycle.Trigger

	planes   *mirror[*api.NacelleControlPlane]
	rollouts *mirror[*api.NacelleRollout]
	events   *mirror[*corev1.Event]
	leases   *mirror[*coordinationv1.Lease]
}

// Follow returns once it has read everything but the Events, and follows them until ctx ends. It fails if its
// first attempt to read the control planes does. Later it tries again for ever, and reports the error in Snapshot.Lost.
func (s *Source) Follow(ctx context.Context, withEvents bool) (*Follower, error) {
	changed := lifecycle.NewTrigger()
	f := &Follower{
		Source: s, Changed: changed,
		planes:   newMirror[*api.NacelleControlPlane](s.planes, shortWatch, changed),
		rollouts: newMirror[*api.NacelleRollout](s.rollouts, longWatch, changed),
		events:   newMirror[*corev1.Event](s.events, longWatch, changed),
		leases:   newMirror[*coordinationv1.Lease](s.leases, shortWatch, changed),
	}
	go func() {
		for f.connect(ctx, withEvents); lifecycle.Sleep(ctx, f.pause()); {
			f.connect(ctx, withEvents)
		}
	}()
	for {
		_, _, leasesErr := f.leases.read()
		snapshot := f.Snapshot()
		switch {
		case errors.Is(snapshot.Lost, errNotRead):
		case snapshot.Lost != nil:
			return nil, snapshot.Lost
		case !errors.Is(snapshot.RolloutsErr, errNotRead) && !errors.Is(leasesErr, errNotRead):
			return f, nil
		}
		if !changed.Wait(ctx, time.Minute) {
			return nil, s.explain(ctx.Err())
		}
	}
}

// pause returns the wait before the next attempt to connect.
func (f *Follower) pause() time.Duration {
	if _, _, err := f.planes.read(); isLoginFailure(err) {
		return loginPause
	}
	return planesPause
}

// connect follows every resource until the watch of the control planes breaks, since the others then can't be trusted either.
func (f *Follower) connect(ctx context.Context, withEvents bool) {
	ctx, cancel := context.WithCancel(ctx)
	var others sync.WaitGroup
	others.Go(func() { f.rollouts.keepFollowing(ctx) })
	others.Go(func() { f.leases.keepFollowing(ctx) })
	if withEvents {
		others.Go(func() { f.events.keepFollowing(ctx) })
	}
	f.planes.follow(ctx)
	cancel()
	others.Wait()
}

// Snapshot returns what has been read so far.
func (f *Follower) Snapshot() (snapshot Snapshot) {
	snapshot.ControlPlanes, snapshot.LostAt, snapshot.Lost = f.planes.read()
	snapshot.Rollouts, _, snapshot.RolloutsErr = f.rollouts.read()
	snapshot.Events, _, snapshot.EventsErr = f.events.read()
	leases, leasesRead, _ := f.leases.read()
	snapshot.OperatorErr = checkOperators(leases, leasesRead)
	// No timeout ends a login plugin that waits for the user. Round makes this use the wall clock, which runs while a laptop sleeps.
	if snapshot.Lost == nil && time.Since(snapshot.LostAt.Round(0)) > shortWatch+watchGrace {
		snapshot.Lost = context.DeadlineExceeded
	}
	snapshot.Lost = f.explain(snapshot.Lost)
	return snapshot
}

// mirror holds a copy of one resource's objects. After an error it keeps those that it has.
type mirror[T object] struct {
	resource     *cache.ListWatch
	watchTimeout time.Duration
	changed      lifecycle.Trigger

	mu      sync.Mutex
	objects map[string]T
	err     error
	// current is when the objects were last known to be up to date.
	current time.Time
}

func newMirror[T object](resource *cache.ListWatch, watchTimeout time.Duration, changed lifecycle.Trigger) *mirror[T] {
	return &mirror[T]{resource: resource, watchTimeout: watchTimeout, changed: changed, err: errNotRead}
}

func (m *mirror[T]) read() (objects []T, current time.Time, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.objects)), m.current, m.err
}

func (m *mirror[T]) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.changed.Fire()
}

func (m *mirror[T]) keepFollowing(ctx context.Context) {
	for m.follow(ctx); lifecycle.Sleep(ctx, otherPause); {
		m.follow(ctx)
	}
}

// follow lists the objects, and watches them for as long as it can. It records the error that ends it.
func (m *mirror[T]) follow(ctx context.Context) {
	listed, version, err := list[T](ctx, m.resource)
	// The list counts only once the watch has started, so that a user who may not watch doesn't see it come and go.
	started := sync.OnceFunc(func() {
		m.objects, m.err = map[string]T{}, nil
		for _, object := range listed {
			m.objects[Key(object.GetNamespace(), object.GetName())] = object
		}
	})
	for err == nil && version != "" {
		version, err = m.watch(ctx, version, started)
	}
	if err != nil && ctx.Err() == nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
		m.update(func() { m.err = err })
	}
}

// watch applies the changes after a resourceVersion, and returns the one to go on from. It returns "" if the watch ended before
// its time: the API has then restarted, perhaps from a backup, and only a new list can be trusted.
func (m *mirror[T]) watch(ctx context.Context, version string, started func()) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, m.watchTimeout+watchGrace)
	defer cancel()
	began := time.Now()
	watcher, err := m.resource.WatchWithContext(ctx, metav1.ListOptions{
		ResourceVersion: version, TimeoutSeconds: new(int64(m.watchTimeout.Seconds())), AllowWatchBookmarks: true,
	})
	if err != nil {
		return "", err
	}
	defer watcher.Stop()
	if ctx.Err() != nil { // client-go answers a timeout with an empty watch
		return "", ctx.Err()
	}
	m.update(func() {
		started()
		m.current = time.Now()
	})
	for event := range watcher.ResultChan() {
		object, isObject := event.Object.(T)
		if !isObject { // the version has expired or the connection has broken, and the next list tells which
			return "", ctx.Err()
		}
		version = object.GetResourceVersion()
		m.update(func() {
			switch key := Key(object.GetNamespace(), object.GetName()); event.Type {
			case watch.Added, watch.Modified:
				m.objects[key] = object
			case watch.Deleted:
				delete(m.objects, key)
			}
			m.current = time.Now()
		})
	}
	if time.Since(began) < m.watchTimeout-time.Second {
		version = ""
	}
	return version, ctx.Err()
}
