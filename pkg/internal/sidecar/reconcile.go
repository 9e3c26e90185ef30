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
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/addons"
	"github.com/nacelle-k8s/nacelle/pkg/internal/bootstrap"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/managed"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

const (
	reconciling, publishing = "reconciling", "publishing"

	resyncPeriod = 10 * time.Minute
	// Slows a fight with someone else who keeps changing a managed object.
	pauseBetweenRounds = time.Second
	roundTimeout       = 20 * time.Second
)

// KeepCluster keeps the join objects and add-ons reconciled, and decides on
// nodes' certificate requests, until ctx ends.
//
// It calls settled when the admin has its rights and each object has been tried
// once. Success isn't required: a tenant's broken webhook must not keep the
// API unready, since only a reachable API lets anyone mend it.
func (s *Sidecar) KeepCluster(ctx context.Context, settled func()) error {
	for ctx.Err() == nil {
		// A connection keeps the certificate that it began with, so a renewal needs new clients.
		current, cancel := s.Run.UntilChanged(ctx, rundir.Sidecar, rundir.ClusterCAs, rundir.Serving, rundir.RoleFile, rundir.StateFile)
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
	settings := s.settings()
	cas, casErr := s.Run.Read(rundir.ClusterCAs)
	leaf, leafErr := s.Run.Read(rundir.Sidecar)
	if err := errors.Join(casErr, leafErr); err != nil {
		return err
	}
	cfg := &rest.Config{
		Host: s.LocalServer, UserAgent: "nacelle-sidecar", QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: cas, CertData: leaf, KeyData: leaf},
	}
	client, clientErr := kubernetes.NewForConfig(cfg)
	metadataClient, metadataErr := metadata.NewForConfig(cfg)
	objects, objectsErr := s.objects(settings, cas)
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

func (s *Sidecar) objects(settings cluster.Settings, caBundle []byte) (managed.Set, error) {
	configMaps, err := bootstrap.ConfigMaps(settings, s.publicServer(settings), caBundle)
	var set managed.Set
	set.Add(true, bootstrap.RBAC()...)
	set.Add(true, configMaps...)
	set.Add(true, bootstrap.APIService(settings.Network)...)
	set.Add(settings.DNS, addons.CoreDNS(settings)...)
	set.Add(settings.AgentImage != "", addons.Agent(settings)...)
	return set, err
}

func (s *Sidecar) round(parent context.Context, client kubernetes.Interface, metadataClient metadata.Interface, objects managed.Set, settled func()) error {
	ctx, cancel := context.WithTimeout(parent, roundTimeout)
	defer cancel()
	err := s.completeFounding(ctx, client)
	if err == nil {
		defer settled()
		err = objects.Reconcile(ctx, metadataClient)
	}
	return s.report(parent, reconciling, err)
}

// completeFounding gives the admin its rights, once. That the API accepts the
// write shows that etcd has committed, so the identity is marked founded too.
func (s *Sidecar) completeFounding(ctx context.Context, client kubernetes.Interface) error {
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
