package informing

import (
	"context"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"

	"github.com/nacelle-k8s/nacelle/test/want"
)

type events chan string

func (e events) OnAdd(object any, _ bool) { e <- "add " + object.(*corev1.Pod).Name }
func (e events) OnUpdate(_, after any)    { e <- "update " + after.(*corev1.Pod).Name }
func (e events) OnDelete(object any)      { e <- "delete " + object.(*corev1.Pod).Name }

func (e events) drain() (seen []string) {
	for synctest.Wait(); len(e) > 0; {
		seen = append(seen, <-e)
	}
	return seen
}

func pod(name string, phase corev1.PodPhase) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, ResourceVersion: string(phase)}, Status: corev1.PodStatus{Phase: phase}}
}

func startLender(t *testing.T, client *fake.Clientset) informers.SharedInformerFactory {
	lender := informers.NewSharedInformerFactory(client, ServerResync)
	lender.Core().V1().Pods().Informer()
	lender.StartWithContext(t.Context())
	t.Cleanup(lender.Shutdown)
	synctest.Wait()
	return lender
}

func TestTermsTakeTurnsWithOneInformer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset(pod("old", corev1.PodRunning))
		lender := startLender(t, client)
		requests := len(client.Actions())
		for range 2 {
			term, end := context.WithCancel(t.Context())
			factory, seen := informers.NewSharedInformerFactory(client, 0), make(events, 10)
			Borrow(factory, lender)
			informer := factory.Core().V1().Pods().Informer()
			want.NoError(t, informer.AddIndexers(cache.Indexers{"own": cache.MetaNamespaceIndexFunc}))
			registration, err := informer.AddEventHandler(seen)
			want.NoError(t, err)
			want.Equal(t, seen.drain(), nil)
			want.Equal(t, registration.HasSynced(), false)

			factory.StartWithContext(term)
			want.Equal(t, seen.drain(), []string{"add old"})
			want.Equal(t, registration.HasSynced(), true)

			end()
			factory.Shutdown()
			want.NoError(t, client.Tracker().Update(corev1.SchemeGroupVersion.WithResource("pods"), pod("old", corev1.PodUnknown), "default"))
			want.Equal(t, seen.drain(), nil)
			_, err = informer.AddEventHandler(seen)
			want.Error(t, err, "has stopped")
		}
		want.Equal(t, len(client.Actions()), requests)
	})
}

func TestForTheSchedulerAPodThatEndsIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset(pod("runs", corev1.PodRunning), pod("ended", corev1.PodFailed))
		seen := make(events, 10)
		view := ForScheduler(startLender(t, client)).Core().V1().Pods()
		_, err := view.Lister().Pods("default").Get("ended")
		want.Error(t, err, "not found")
		_, err = view.Informer().AddEventHandler(seen)
		want.NoError(t, err)
		want.Equal(t, seen.drain(), []string{"add runs"})
		pods := client.CoreV1().Pods("default")
		_, err = pods.Update(t.Context(), pod("runs", corev1.PodSucceeded), metav1.UpdateOptions{})
		want.NoError(t, err)
		want.NoError(t, pods.Delete(t.Context(), "ended", metav1.DeleteOptions{}))
		want.Equal(t, seen.drain(), []string{"delete runs"})
	})
}

func TestTheSchedulerWaitsForWhatItListsAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		factory := informers.NewSharedInformerFactory(fake.NewClientset(), 0)
		t.Cleanup(factory.Shutdown)
		view, done := ForScheduler(factory), make(events, 1)
		view.Policy().V1().PodDisruptionBudgets().Lister()
		go func() {
			view.AwaitOwn(t.Context())
			done <- "filled"
		}()
		want.Equal(t, done.drain(), nil)
		factory.StartWithContext(t.Context())
		factory.Core().V1().Secrets().Lister() // a controller's, which is never filled
		want.Equal(t, done.drain(), []string{"filled"})
	})
}
