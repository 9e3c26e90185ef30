//go:build lab

package robustness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/test/robustness/history"
)

const (
	trafficNamespace  = "traffic"
	trafficLabel      = "recorded"
	writers, watchers = 4, 3
	sharedKeys        = 4
	requestTimeout    = 3 * time.Second
)

// traffic writes and watches ConfigMaps through every replica, and records all that it sees.
type traffic struct {
	history.History
	replicas []*replica
	began    time.Time
	values   atomic.Int64
	// acknowledged counts the writes through each replica, and watched holds each watcher's last version.
	acknowledged [3]atomic.Int64
	watched      [watchers]atomic.Int64

	stopWriters, stopWatchers func()
}

func startTraffic(c *cluster, seed uint64) *traffic {
	c.await("the traffic's namespace", func() error {
		_, err := c.replicas[0].client.CoreV1().Namespaces().Create(c.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: trafficNamespace}}, create)
		return unlessExists(err)
	})
	tr := &traffic{replicas: c.replicas, began: time.Now()}
	start := func(first, count int, run func(context.Context, *client)) (stop func()) {
		ctx, cancel := context.WithCancel(c.t.Context())
		var group sync.WaitGroup
		for id := first; id < first+count; id++ {
			group.Go(func() { run(ctx, tr.newClient(id, seed)) })
		}
		return func() { cancel(); group.Wait() }
	}
	tr.stopWatchers = start(0, watchers, func(ctx context.Context, c *client) { c.keepWatching(ctx) })
	tr.stopWriters = start(watchers, writers, func(ctx context.Context, c *client) { c.keepWriting(ctx) })
	return tr
}

type client struct {
	*traffic
	id     int
	random *rand.Rand
	// through is the ordinal of the replica that it uses now.
	through int
}

func (tr *traffic) newClient(id int, seed uint64) *client {
	return &client{traffic: tr, id: id, random: rand.New(rand.NewPCG(seed, uint64(id)))}
}

func (c *client) pickReplica() { c.through = c.random.IntN(len(c.replicas)) }

// request is never repeated: a second try would be refused if the first had worked.
func (c *client) request(verb string) *rest.Request {
	return c.replicas[c.through].client.CoreV1().RESTClient().Verb(verb).Namespace(trafficNamespace).Resource("configmaps").MaxRetries(0)
}

func (c *client) pause(ctx context.Context) bool {
	select {
	case <-time.After(time.Duration(c.random.Int64N(int64(400 * time.Millisecond)))):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// keepWriting mostly fights over a few shared objects. Now and then it makes one of its own, and deletes most of those.
func (c *client) keepWriting(ctx context.Context) {
	for c.pause(ctx) {
		c.pickReplica()
		if c.random.IntN(8) > 0 {
			key := fmt.Sprint("shared-", c.random.IntN(sharedKeys))
			if found, err := c.read(ctx, key); err == nil {
				c.pickReplica()
				_, _ = c.write(ctx, key, found)
			}
		} else if made, err := c.write(ctx, fmt.Sprint("own-", c.values.Add(1)), &corev1.ConfigMap{}); err == nil && c.random.IntN(4) > 0 {
			c.pickReplica()
			c.remove(ctx, made)
		}
	}
}

func (c *client) now() time.Duration { return time.Since(c.began) }

// read returns an empty object if there is none.
func (c *client) read(ctx context.Context, key string) (*corev1.ConfigMap, error) {
	found, call := &corev1.ConfigMap{}, c.now()
	if err := c.request("GET").Name(key).Timeout(requestTimeout).Do(ctx).Into(found); err != nil && !isAbsent(err) {
		return nil, err
	}
	c.Add(history.Operation{Client: c.id, Key: key, To: found.Data["value"], Outcome: history.Acknowledged, Call: call, Return: c.now()})
	return found, nil
}

// write replaces old, or creates the object if old is empty.
func (c *client) write(ctx context.Context, key string, old *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	operation := history.Operation{Client: c.id, Key: key, Write: true, From: old.Data["value"], To: fmt.Sprint(c.values.Add(1))}
	request := c.request("POST")
	if operation.From != "" {
		request = c.request("PUT").Name(key)
	}
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: key, ResourceVersion: old.ResourceVersion, Labels: map[string]string{trafficLabel: ""}},
		Data:       map[string]string{"value": operation.To, "previous": operation.From},
	}
	operation.Call = c.now()
	err := request.Body(object).Timeout(requestTimeout).Do(ctx).Into(object)
	if err == nil {
		operation.Version = version(object.ResourceVersion)
	}
	c.record(operation, err)
	return object, err
}

func (c *client) remove(ctx context.Context, object *corev1.ConfigMap) {
	operation := history.Operation{Client: c.id, Key: object.Name, Write: true, From: object.Data["value"], Call: c.now()}
	c.record(operation, c.request("DELETE").Name(object.Name).Timeout(requestTimeout).Do(ctx).Error())
}

func (c *client) record(write history.Operation, err error) {
	write.Return, write.Outcome = c.now(), history.Unknown
	switch {
	case err == nil:
		write.Outcome = history.Acknowledged
		c.acknowledged[c.through].Add(1)
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || isAbsent(err):
		write.Outcome = history.Refused
	}
	c.Add(write)
}

// isAbsent tells a missing object from a missing namespace or path.
func isAbsent(err error) bool {
	status, ok := err.(*apierrors.StatusError) //nolint:errorlint // client-go doesn't wrap it
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "configmaps"
}

func version(text string) int64 {
	number, _ := strconv.ParseInt(text, 10, 64) // 0 fails the checks
	return number
}
