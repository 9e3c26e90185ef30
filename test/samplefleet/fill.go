package samplefleet

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// Fill creates a fleet of 200 control planes, in the middle of a rollout, and returns them by name. Each has seven Events, and
// there are two more about each one's pod. The namespaces are retail, finance, media and platform.
//
// Two control planes are unhealthy, seven have warnings, one is paused and one is stopped.
func (c *Cluster) Fill() map[string]*api.NacelleControlPlane {
	c.t.Helper()
	namespaces := []string{"retail", "finance", "media", "platform"}
	for _, name := range namespaces {
		c.AddNamespace(name)
	}
	planes, upgrade := usualPlanes(namespaces)
	addTrouble(planes)

	var writers errgroup.Group
	writers.SetLimit(16)
	for _, plane := range planes {
		writers.Go(func() error {
			err := c.add(plane)
			for _, event := range eventsAbout(plane) {
				if err == nil {
					err = c.record(event)
				}
			}
			return err
		})
	}
	want.NoError(c.t, writers.Wait())

	var patched []api.RolloutTenant
	for _, tenant := range upgrade.Status.Tenants {
		patched = append(patched, api.RolloutTenant{Namespace: tenant.Namespace, Name: tenant.Name, Phase: api.TenantUpgraded})
	}
	patch := Rollout("platform", "december-patch", api.RolloutDone, "all control planes are upgraded", patched...)
	patch.Spec.Version = OldVersion
	c.Add(patch, upgrade)
	c.Record(Event(api.RolloutKind, upgrade, 50*time.Minute, corev1.EventTypeNormal, "CanariesPassed", "both canaries are upgraded"))
	return planes
}

// usualPlanes returns control planes that need no attention, and the rollout that upgrades those of them that are for production.
func usualPlanes(namespaces []string) (map[string]*api.NacelleControlPlane, *api.NacelleRollout) {
	teams := []string{
		"checkout", "ledger", "video", "builds", "catalog", "payments", "images", "metrics", "search", "risk",
		"podcasts", "identity", "orders", "billing", "newsroom", "gateway", "stock", "audit", "archive", "sandbox",
	}
	places := []string{"eu", "us", "apac", "uk", "ca", "br", "staging", "qa", "dev", "demo"}
	planes := map[string]*api.NacelleControlPlane{}
	upgrade := Rollout("platform", "production-1-37", api.RolloutProgressing, "3 control planes are being upgraded, 3 at a time")
	for i := range len(teams) * len(places) {
		team, place := i%len(teams), i/len(teams)
		plane := Hosted(namespaces[team%len(namespaces)], teams[team]+"-"+places[place])
		plane.Labels = map[string]string{"team": teams[team], "tier": "test"}
		planes[plane.Name] = plane
		server, version := &plane.Status.Server, NewVersion
		server.Memory.UsedBytes = int64(70+i*37%190) << 20
		server.Database.UsedBytes = int64(30+i*211%800) << 20
		server.Backups.LastTaken = Ago(time.Duration(5+i*47%340) * time.Minute)

		if place < 6 {
			plane.Labels["tier"] = "production"
			tenant := api.RolloutTenant{Namespace: plane.Namespace, Name: plane.Name, Canary: i < 2, Phase: api.TenantUpgraded}
			switch {
			case i == 41:
				tenant.Phase, tenant.Message = api.TenantSkipped, "the rehearsal failed: the next version refuses a flag of the scheduler"
			case i >= 74 && i < 77:
				tenant.Phase, tenant.Message = api.TenantSoaking, "4m of 10m have passed"
			case i >= 77:
				tenant.Phase = api.TenantPending
			}
			if tenant.Phase != api.TenantUpgraded {
				version, tenant.Since = OldVersion, Ago(4*time.Minute)
			}
			upgrade.Status.Tenants = append(upgrade.Status.Tenants, tenant)
		}
		run(plane, version, int32(2+i*7%23))
		if i >= 74 && i < 77 {
			plane.Spec.Version, plane.Status.WantedVersion = NewVersion, NewVersion
		}
		if place == 9 && team < 12 {
			server.Version, plane.Status.Image, plane.Status.UpdatePending = "v0.8.2", "registry.example.com/nacelle:v0.8.2", true
		}
	}
	return planes, upgrade
}

func addTrouble(planes map[string]*api.NacelleControlPlane) {
	const unscheduled = "pod ncp-video-us-0 can't be scheduled: 0/12 nodes are available: 12 Insufficient memory"
	for _, conditionType := range []string{api.Available, api.APIReady, api.Healthy} {
		Set(planes["video-us"], conditionType, metav1.ConditionFalse, api.ReasonPodNotReady, unscheduled)
	}
	planes["video-us"].Status.ReadyReplicas = new(int32(0))
	Set(planes["search-eu"], api.Healthy, metav1.ConditionFalse, "Unhealthy", "unhealthy: add-ons: CoreDNS has no ready pod")

	planes["metrics-eu"].Status.Server.Database.UsedBytes = 1870 << 20
	planes["builds-us"].Status.Server.Volume.UsedBytes = 6900 << 20
	for name, down := range map[string]int32{"search-eu": 2, "orders-apac": 1, "images-qa": 1} {
		nodes := &planes[name].Status.Server.Nodes
		nodes.Ready -= down
		for i := range down {
			nodes.Items[i].Ready = false
		}
	}
	planes["ledger-uk"].Status.Server.NextExpiry = api.Expiry{Credential: "front-proxy-ca", Time: Ago(-19*Day - time.Hour)}
	planes["archive-ca"].Status.Server.Backups.LastTaken = Ago(27 * time.Hour)
	planes["archive-ca"].Status.Server.Warnings = []string{"Scheduled backups fail: the volume has no room for another."}
	planes["billing-dev"].Status.Server.Backups.LastVerified = Ago(5 * Day)
	planes["billing-dev"].Status.Server.Backups.VerificationOverdue = true
	Set(planes["gateway-qa"], api.Paused, metav1.ConditionTrue, "Paused", "")
	planes["sandbox-demo"].Spec.Replicas = new(int32(0))
	planes["sandbox-dev"] = External("platform", "sandbox-dev")
}

func eventsAbout(plane *api.NacelleControlPlane) (events []*corev1.Event) {
	const normal, warning = corev1.EventTypeNormal, corev1.EventTypeWarning
	pod := "ncp-" + plane.Name + "-0"
	for i, e := range [][3]string{
		{normal, "Available", "the API is ready"},
		{warning, "PodNotReady", fmt.Sprintf("pod %s is starting", pod)},
		{normal, "RollingOut", "the pods are being replaced, with image " + plane.Status.Image},
		{normal, "Rehearsed", "a copy of the newest backup started on the new image, and all 4,812 objects could be read"},
		{normal, "BackupVerified", "a copy of the newest backup started, and all 4,809 objects could be read"},
		{normal, "NodesReady", "all nodes are ready"},
		{warning, "NodesNotReady", "1 node is not ready: " + plane.Name + "-worker-2"},
	} {
		events = append(events, Event(api.ControlPlaneKind, plane, time.Duration(8+7*i)*time.Minute, e[0], e[1], e[2]))
	}
	for _, reason := range []string{"Scheduled", "Started"} {
		event := Event("Pod", &metav1.ObjectMeta{Namespace: plane.Namespace, Name: pod}, 15*time.Minute, normal, reason, "pod "+pod)
		event.InvolvedObject.APIVersion = "v1"
		events = append(events, event)
	}
	return events
}
