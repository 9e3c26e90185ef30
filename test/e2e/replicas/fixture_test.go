//go:build lab

// Package replicas runs a tenant with three replicas through scaling and
// faults, under continuous writes. `make replicas` runs all of it, and `make e2e` a part.
package replicas

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/test/apiload"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

const requestTimeout = 3 * time.Second

type fixture struct {
	*rig.Tenant
	load   *apiload.Load
	probes int
}

func start(t *testing.T, replicas int, helmArgs ...string) *fixture {
	f := &fixture{Tenant: rig.StartHosting(t, 3).Tenant("ha")}
	f.Helm(append(append(f.AtNodePort(), helmArgs...), "--set", fmt.Sprintf("replicas=%d,cluster.dns=false", replicas), "--wait")...)
	f.Connect()
	f.Kubectl("create", "namespace", apiload.Namespace)
	// This node has no kubelet: it exists only for the scheduler. The probe pods tolerate its taints.
	f.Apply(`
apiVersion: v1
kind: Node
metadata: {name: imaginary, labels: {imaginary: "true"}}
status: {allocatable: {pods: "1000"}, capacity: {pods: "1000"}}
`)
	f.load = apiload.Start(t.Context(), f.Config, requestTimeout)
	t.Cleanup(f.load.Stop)
	f.awaitHealthy(replicas)
	return f
}

type member struct {
	Name                      string
	Voting, Leader, Reachable bool
}

// direct returns a client for one replica, bypassing the Service.
func (f *fixture) direct(ordinal int) (*kubernetes.Clientset, error) {
	pod, err := f.Hosting.Client.CoreV1().Pods(rig.TenantNamespace).Get(f.Context(), f.PodName(ordinal), metav1.GetOptions{})
	if err != nil || pod.Status.PodIP == "" || pod.DeletionTimestamp != nil {
		return nil, fmt.Errorf("replica %d has no running pod: %w", ordinal, err)
	}
	config := rest.CopyConfig(f.Config)
	config.Host, config.ServerName = "https://"+pod.Status.PodIP+":6443", "kubernetes"
	config.Dial, config.Timeout = f.Hosting.Worker.DialContext, 20*time.Second
	return kubernetes.NewForConfig(config)
}

// members returns one replica's view, and fails unless that replica is healthy.
func (f *fixture) members(ordinal int) ([]member, error) {
	client, err := f.direct(ordinal)
	if err != nil {
		return nil, err
	}
	data, err := client.RESTClient().Get().AbsPath("/nacelle/v1/status").DoRaw(f.Context())
	var report struct {
		Healthy bool
		Members []member
	}
	err = errors.Join(err, json.Unmarshal(data, &report))
	if err == nil && !report.Healthy {
		err = fmt.Errorf("replica %d is unhealthy: %.600s", ordinal, data)
	}
	return report.Members, err
}

// awaitHealthy waits until exactly that many pods are ready, and each sees that many voting members.
func (f *fixture) awaitHealthy(replicas int) time.Duration {
	f.T.Helper()
	return f.Eventually(fmt.Sprint(replicas, " healthy replicas"), func() error {
		pods := f.Hosting.InTenants("get", "pods", "--selector=app.kubernetes.io/name=nacelle", "--no-headers")
		if strings.Count(pods, "\n")+1 != replicas || strings.Count(pods, "2/2") != replicas {
			return errors.New(pods)
		}
		for ordinal := range replicas {
			if members, err := f.members(ordinal); err != nil || len(members) != replicas {
				return fmt.Errorf("replica %d sees %v: %w", ordinal, members, err)
			}
		}
		return nil
	})
}

func ordinalOf(pod string) int { return int(pod[len(pod)-1] - '0') }

func (f *fixture) etcdLeader() (ordinal int) {
	f.Eventually("etcd's leader", func() error {
		members, err := f.members(0)
		for _, member := range members {
			if member.Leader {
				ordinal = ordinalOf(member.Name)
				return nil
			}
		}
		return fmt.Errorf("none of %v: %w", members, err)
	})
	return ordinal
}

func (f *fixture) leaseHolder() (ordinal int) {
	f.Eventually("the controllers' lease", func() error {
		lease, err := f.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(f.Context(), "nacelle-controllers", metav1.GetOptions{})
		if err != nil || *lease.Spec.HolderIdentity == "" {
			return fmt.Errorf("nobody holds it: %w", err)
		}
		ordinal = ordinalOf(*lease.Spec.HolderIdentity)
		return nil
	})
	return ordinal
}

// awaitScheduling returns when a new ReplicationController has a scheduled pod, which takes the controllers and the scheduler.
func (f *fixture) awaitScheduling() {
	f.T.Helper()
	f.probes++
	labels := map[string]string{"probe": fmt.Sprint(f.probes)}
	controller := &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("probe-", f.probes)},
		Spec: corev1.ReplicationControllerSpec{Template: &corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{
				NodeSelector: map[string]string{"imaginary": "true"},
				Tolerations:  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				Containers:   []corev1.Container{{Name: "probe", Image: rig.BusyboxImage}},
			},
		}},
	}
	f.Eventually("a pod to be made and scheduled", func() error {
		ctx, cancel := context.WithTimeout(f.Context(), requestTimeout)
		defer cancel()
		client := kubernetes.NewForConfigOrDie(f.Config).CoreV1() // a new connection, as a new command would make
		_, _ = client.ReplicationControllers(metav1.NamespaceDefault).Create(ctx, controller, metav1.CreateOptions{})
		pods, err := client.Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{
			LabelSelector: "probe=" + labels["probe"], FieldSelector: "spec.nodeName=imaginary",
		})
		if err == nil && len(pods.Items) == 0 {
			err = errors.New("none yet")
		}
		return err
	})
}

// checkNothingLost looks for every acknowledged write, on each replica.
func (f *fixture) checkNothingLost(replicas int) {
	f.T.Helper()
	written := f.load.Written()
	for ordinal := range replicas {
		f.Eventually("the list of writes", func() error {
			client, err := f.direct(ordinal)
			if err != nil {
				return err
			}
			missing, err := apiload.Missing(f.Context(), client, written)
			if len(missing) > 0 {
				f.T.Fatalf("replica %d lacks the acknowledged writes %s", ordinal, missing)
			}
			return err
		})
	}
}

// step calls do, and waits until the tenant is healthy again with that many replicas. It checks that no write was
// lost, and returns what the load saw.
func (f *fixture) step(name string, replicas int, do func()) apiload.Tally {
	f.T.Helper()
	f.load.Take()
	began := time.Now()
	do()
	f.awaitHealthy(replicas)
	recovery := time.Since(began)
	f.awaitScheduling()
	before := len(f.load.Written())
	f.Eventually("writes to go on", func() error {
		if len(f.load.Written()) < before+30 {
			return errors.New("too few")
		}
		return nil
	})
	f.checkNothingLost(replicas)
	seen := f.load.Take()
	f.T.Logf("%s: healthy after %s; %s", name, recovery.Round(100*time.Millisecond), seen)
	return seen
}

func (f *fixture) scale(replicas int) apiload.Tally {
	f.T.Helper()
	return f.step(fmt.Sprint("scale to ", replicas), replicas, func() { f.Helm("--set", fmt.Sprint("replicas=", replicas)) })
}

// failOver calls fault, and logs how long it takes until pods are scheduled again.
func (f *fixture) failOver(fault func()) {
	f.T.Helper()
	fault()
	began := time.Now()
	f.awaitScheduling()
	f.T.Logf("scheduling resumed after %s", time.Since(began).Round(100*time.Millisecond))
}

// checkLogsThroughEveryReplica tries logs and exec through each replica. A worker must run the WebPod named web.
func (f *fixture) checkLogsThroughEveryReplica() {
	f.T.Helper()
	for ordinal := range 3 {
		f.Eventually(fmt.Sprint("logs and exec through replica ", ordinal), func() error {
			return errors.Join(
				rig.Printed(f.Nacelle(ordinal, "server", "kubectl", "--server=https://localhost:6443", "logs", "web"), "web started"),
				rig.Printed(f.Nacelle(ordinal, "server", "kubectl", "--server=https://localhost:6443",
					"exec", "web", "--", "echo", "works"), "works"))
		})
	}
}
