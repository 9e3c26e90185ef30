package sidecar

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"

	"github.com/nacelle-k8s/nacelle/pkg/internal/addons"
	"github.com/nacelle-k8s/nacelle/pkg/internal/bootstrap"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/managed"
	"github.com/nacelle-k8s/nacelle/pkg/internal/renewing"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

const (
	reconciling, publishing = "reconciling", "publishing"

	resyncPeriod = 10 * time.Minute
	// Slows a fight with someone else who keeps changing a managed object.
	pauseBetweenRounds = time.Second
	settleTimeout      = 20 * time.Second
)

// desired is what the objects in the cluster are made from.
type desired struct {
	Settings cluster.Settings
	Server   string
	Trust    cluster.Trust
	// UserCA changes once the new CA of a rotation has reached every namespace.
	UserCA     string
	AdminGroup string
}

// KeepCluster keeps the join objects and add-ons reconciled, decides on nodes'
// certificate requests and drives rotations, until ctx ends.
//
// It calls settled when the admin has its rights and each object has been tried
// once. Success isn't required: a tenant's broken webhook must not keep the
// API unready, since only a reachable API lets anyone mend it.
func (s *Sidecar) KeepCluster(ctx context.Context, settled func()) error {
	for ctx.Err() == nil {
		current, cancel := s.Run.UntilChanged(ctx, rundir.Desired, rundir.RoleFile)
		_ = lifecycle.Retry(current, "Connecting the sidecar to the API", 5*time.Second, func(ctx context.Context) error {
			return s.serveCluster(ctx, settled)
		})
		cancel()
	}
	return nil
}

func (s *Sidecar) serveCluster(ctx context.Context, settled func()) error {
	role := []byte(rundir.Leading)
	if s.Pod != nil {
		if role, _ = s.Run.Read(rundir.RoleFile); len(role) == 0 { // the API isn't up yet
			<-ctx.Done()
			return nil
		}
	}
	want, wantErr := rundir.ReadJSON[desired](s.Run, rundir.Desired)
	cfg, cfgErr := renewing.Config(s.LocalServer, "nacelle-sidecar", s.Run.Path(rundir.ClusterCAs), s.Run.Path(rundir.Sidecar))
	if err := errors.Join(wantErr, cfgErr); err != nil {
		return err
	}
	cfg.QPS = -1
	cfg.Wrap(uncompressed)
	settings := want.Settings
	client, clientErr := kubernetes.NewForConfig(cfg)
	metadataClient, metadataErr := metadata.NewForConfig(cfg)
	objects, objectsErr := want.objects()
	if err := errors.Join(clientErr, metadataErr, objectsErr); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return bootstrap.Approve(ctx, client, settings) })
	// Replicas may have different settings during an upgrade, so only one writes them.
	if string(role) != rundir.Leading {
		settled()
		_ = errors.Join(s.report(ctx, reconciling, nil), s.report(ctx, publishing, nil))
		return group.Wait()
	}
	group.Go(func() error {
		rotation.Driver{
			Store: s.Store, Client: client, Metadata: metadataClient, Replicas: s.replicas, Saved: s.Changed.Pull,
			Publish: func(ctx context.Context) error {
				if err := s.Issue(ctx, time.Now()); err != nil {
					return err
				}
				return s.publish(ctx, client, settings)
			},
		}.Run(ctx, s.issued)
		return nil
	})
	reconciled := settled
	if s.Pod != nil {
		reconciled = sync.OnceFunc(func() {
			group.Go(func() error { return s.keepPublished(ctx, client, settings, settled) })
		})
	}
	group.Go(func() error {
		changed := lifecycle.NewTrigger()
		if err := objects.Watch(ctx, metadataClient, changed.Pull); err != nil {
			return err
		}
		for {
			_ = lifecycle.Retry(ctx, "Reconciling the cluster's objects", 10*time.Second, func(ctx context.Context) error {
				return s.round(ctx, client, metadataClient, objects, reconciled)
			})
			if !lifecycle.Sleep(ctx, pauseBetweenRounds) || !changed.Wait(ctx, resyncPeriod) {
				return nil
			}
		}
	})
	return group.Wait()
}

func (d desired) objects() (managed.Set, error) {
	settings := d.Settings
	configMaps, err := bootstrap.ConfigMaps(settings, d.Server, d.Trust)
	var set managed.Set
	set.Add(true, bootstrap.RBAC()...)
	set.Add(true, configMaps...)
	set.Add(true, bootstrap.APIService(settings.Network)...)
	set.Add(settings.DNS, addons.CoreDNS(settings, d.UserCA)...)
	set.Add(settings.AgentImage != "", addons.Agent(settings)...)
	return set, err
}

// round has no deadline of its own, or on a slow server the last objects would never get their turn.
func (s *Sidecar) round(ctx context.Context, client kubernetes.Interface, metadataClient metadata.Interface, objects managed.Set, settled func()) error {
	founding, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	err := s.completeFounding(founding, client)
	if err == nil {
		done := make(chan error, 1)
		go func() { done <- objects.Reconcile(ctx, metadataClient) }()
		select {
		case err = <-done:
			defer settled()
		case <-founding.Done():
			settled()
			err = <-done
		}
	}
	return s.report(ctx, reconciling, err)
}

// completeFounding gives each new admin its rights, once. That the API accepts the
// write shows that etcd has committed, so the identity is marked founded too.
func (s *Sidecar) completeFounding(ctx context.Context, client kubernetes.Interface) error {
	defer s.Changed.Pull()
	_, err := identity.Update(ctx, s.Store, func(id *identity.Identity) (bool, error) {
		if id.Founded && id.Admin.Granted {
			return false, nil
		}
		binding := managed.Bind(id.Admin.Group, "cluster-admin", managed.Group(id.Admin.Group))
		if _, err := client.RbacV1().ClusterRoleBindings().Create(ctx, binding, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return false, err
		}
		id.Founded, id.Admin.Granted = true, true
		return true, nil
	})
	return err
}
