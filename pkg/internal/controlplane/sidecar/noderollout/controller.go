// Package noderollout upgrades the workers to the server's binary, a few at a time. It runs in the leader's sidecar, and keeps
// all its progress in the cluster, so that a restarted sidecar or another replica's goes on from there.
// Package nodeupgrade defines what it writes and what the agents answer.
package noderollout

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
)

// These are the pauses between two syncs. A change to the ConfigMap ends a pause at once.
const (
	// shortestPause is added to each. It limits the rate of writes, since a sync's own write starts the next.
	shortestPause = 100 * time.Millisecond
	runningPause  = time.Second
	// replicasPause applies while an automatic rollout waits for the replicas.
	replicasPause = 5 * time.Second
	// notReadyPause applies while an automatic rollout waits for a node to come back.
	notReadyPause = time.Minute
	// automaticPause is how soon an automatic rollout finds a node that has joined with another binary.
	automaticPause = 5 * time.Minute
	idlePause      = 24 * time.Hour
)

const (
	syncTimeout = 2 * time.Minute
	pageSize    = 100
)

// Config holds the server's settings for upgrading workers.
type Config struct {
	// Automatic starts a rollout whenever a worker doesn't run the server's binary.
	Automatic bool
	// MaxUnavailable applies to automatic rollouts.
	MaxUnavailable int
}

// Controller carries out rollouts.
type Controller struct {
	Config
	Client kubernetes.Interface
	// Own is the version of the server's binary.
	Own nodeupgrade.Version
	// CheckReplicas returns an error unless all replicas are ready, and have the same binary and settings.
	CheckReplicas func() error

	// waits holds the start of each order's current wait, by the order's ID. It is not stored, so that the time during which
	// the server was down doesn't count against a node.
	waits map[string]wait
	// listedAt is when the nodes were last listed. It is zero if that is due.
	listedAt time.Time
}

// Run carries out requests, and starts automatic rollouts, until ctx ends. In manual mode it only holds a watch meanwhile.
func (c *Controller) Run(ctx context.Context) {
	changed := lifecycle.NewTrigger()
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() {
		_ = lifecycle.Retry(ctx, "Watching for a request to upgrade the nodes", 10*time.Second, func(ctx context.Context) error {
			return nodeupgrade.Watch(ctx, c.Client, func(nodeupgrade.Record) { changed.Fire() })
		})
	})
	for pause := idlePause; changed.Wait(ctx, pause) && lifecycle.Sleep(ctx, shortestPause); {
		_ = lifecycle.Retry(ctx, "Upgrading the nodes", 10*time.Second, func(ctx context.Context) (err error) {
			ctx, cancel := context.WithTimeout(ctx, syncTimeout)
			defer cancel()
			pause, err = c.sync(ctx, time.Now())
			if apierrors.IsConflict(err) { // a new request has arrived
				pause, err = 0, nil
			}
			return err
		})
	}
}

// sync takes the rollout as far as it can go without waiting, and returns the time until the next sync.
func (c *Controller) sync(ctx context.Context, now time.Time) (time.Duration, error) {
	record, err := nodeupgrade.Read(ctx, c.Client)
	if err != nil {
		return 0, err
	}
	r := &rollout{Controller: c, state: &record.Rollout, now: now}
	logged := r.state.EventCount
	if record.Request.ID != r.state.RequestID {
		r.accept(record.Request)
	} else if r.state.Phase != nodeupgrade.Running {
		pause, err := r.startIfDue(ctx)
		if err != nil || r.state.Phase != nodeupgrade.Running {
			return pause, err
		}
	}
	if r.state.Phase == nodeupgrade.Running {
		err = r.advance(ctx)
	}
	if err == nil {
		err = record.SaveRollout(ctx, c.Client)
	}
	if err != nil {
		c.listedAt = time.Time{} // the orders from that list are lost
		return 0, err
	}
	for _, event := range r.state.EventsAfter(logged) {
		logging.Log().Info("Upgrade of the nodes: " + event)
	}
	return runningPause, nil
}

// plan lists the nodes, in pages so that a large cluster takes little memory.
func (c *Controller) plan(ctx context.Context, include func(*corev1.Node) bool) (nodeupgrade.Plan, error) {
	plan := nodeupgrade.Plan{Target: c.Own}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := c.Client.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return plan, err
		}
		for i := range page.Items {
			if include(&page.Items[i]) {
				plan.Add(&page.Items[i])
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return plan, nil
		}
	}
}

// servedMinor asks the API which version it serves, which also covers upstream's own flag for that.
func (c *Controller) servedMinor(ctx context.Context) (cluster.Minor, error) {
	text, err := c.Client.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return 0, err
	}
	var info apiversion.Info
	if err := json.Unmarshal(text, &info); err != nil {
		return 0, err
	}
	var served cluster.Minor
	err = served.UnmarshalText(fmt.Appendf(nil, "%s.%s", info.EmulationMajor, info.EmulationMinor))
	return served, err
}
