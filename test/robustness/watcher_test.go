//go:build lab

package robustness

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nacelle-k8s/nacelle/test/robustness/history"
)

// watchTime bounds a watch on a connection that has died in silence.
const watchTime = 8 * time.Second

// keepWatching does as an informer does: it resumes, on any replica, until the server makes it list again.
func (c *client) keepWatching(ctx context.Context) {
	for c.pause(ctx) {
		c.pickReplica()
		var shared []string
		for i := range sharedKeys {
			shared = append(shared, fmt.Sprint("shared-", i))
		}
		seen, err := c.list(ctx, shared)
		if err != nil {
			continue
		}
		c.watched[c.id].Store(seen.Version)
		for c.pause(ctx) {
			c.pickReplica()
			if err := c.resume(ctx, &seen); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
				break
			}
		}
		c.AddWatch(seen)
	}
}

// list also counts as a read of each of keys.
func (c *client) list(ctx context.Context, keys []string) (history.Watch, error) {
	var list corev1.ConfigMapList
	call := c.now()
	if err := c.request("GET").Param("labelSelector", trafficLabel).Timeout(2 * requestTimeout).Do(ctx).Into(&list); err != nil {
		return history.Watch{}, err
	}
	seen, returned := history.Watch{Client: c.id, Version: version(list.ResourceVersion), Listed: map[string]string{}}, c.now()
	for _, object := range list.Items {
		seen.Listed[object.Name] = object.Data["value"]
	}
	for _, key := range keys {
		c.Add(history.Operation{Client: c.id, Key: key, To: seen.Listed[key], Outcome: history.Acknowledged, Call: call, Return: returned})
	}
	return seen, nil
}

func (c *client) resume(ctx context.Context, seen *history.Watch) error {
	ctx, cancel := context.WithTimeout(ctx, watchTime)
	defer cancel()
	last := &c.watched[c.id]
	stream, err := c.request("GET").Param("watch", "true").Param("labelSelector", trafficLabel).Param("resourceVersion", fmt.Sprint(last.Load())).Watch(ctx)
	if err != nil {
		return err
	}
	defer stream.Stop()
	for change := range stream.ResultChan() {
		object, ok := change.Object.(*corev1.ConfigMap)
		if !ok {
			return apierrors.FromObject(change.Object)
		}
		event := history.Event{Key: object.Name, From: object.Data["previous"], To: object.Data["value"], Version: version(object.ResourceVersion)}
		if change.Type == watch.Deleted {
			event.From, event.To = event.To, ""
		}
		seen.Events = append(seen.Events, event)
		last.Store(event.Version)
	}
	return nil
}
