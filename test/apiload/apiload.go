// Package apiload keeps ordinary clients writing and reading while a test disturbs the control plane, and records what they see.
package apiload

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	// Namespace holds the ConfigMaps that are written. The test must create it.
	Namespace    = "load"
	requestPause = 50 * time.Millisecond
)

// Tally is what the clients saw since it was last taken.
type Tally struct {
	writes, retries, reads int
	FailedReads            []error
	// FailedTwice has the second error of each read or write that still failed when it was repeated.
	FailedTwice []error
	// longestWrite includes all retries of one write, so it is the longest outage of writes.
	longestWrite time.Duration
}

func (t Tally) String() string {
	return fmt.Sprintf("%d writes with %d retries, the longest %s; %d of %d reads failed; %d requests failed twice",
		t.writes, t.retries, t.longestWrite.Round(10*time.Millisecond), len(t.FailedReads), t.reads, len(t.FailedTwice))
}

// Load writes and reads through a cluster's endpoint without a break.
type Load struct {
	// Stop ends the clients, and waits for them.
	Stop func()

	mu           sync.Mutex
	acknowledged []string
	tally        Tally
}

// Start starts three writers and three readers. A writer repeats a request that takes longer than writeTimeout.
func Start(ctx context.Context, config *rest.Config, writeTimeout time.Duration) *Load {
	ctx, cancel := context.WithCancel(ctx)
	var clients sync.WaitGroup
	l := &Load{Stop: func() { cancel(); clients.Wait() }}
	// Each client has its own connection, so that they spread over the replicas.
	for i := range 3 {
		clients.Go(func() { l.write(ctx, kubernetes.NewForConfigOrDie(config), i, writeTimeout) })
		clients.Go(func() { l.read(ctx, kubernetes.NewForConfigOrDie(config)) })
	}
	return l
}

func pause(ctx context.Context) bool {
	select {
	case <-time.After(requestPause):
		return true
	case <-ctx.Done():
		return false
	}
}

func (l *Load) count(change func(*Tally)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.tally)
}

func (l *Load) write(ctx context.Context, client kubernetes.Interface, writer int, timeout time.Duration) {
	for n := 0; pause(ctx); n++ {
		name, began := fmt.Sprintf("w%d-%d", writer, n), time.Now()
		for attempt := 1; ; attempt++ {
			try, cancel := context.WithTimeout(ctx, timeout)
			_, err := client.CoreV1().ConfigMaps(Namespace).Create(try,
				&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
			cancel()
			if err == nil || apierrors.IsAlreadyExists(err) {
				break
			}
			if !pause(ctx) {
				return
			}
			l.count(func(t *Tally) {
				t.retries++
				if attempt == 2 {
					t.FailedTwice = append(t.FailedTwice, stamped(err))
				}
			})
		}
		l.count(func(t *Tally) {
			t.writes, t.longestWrite = t.writes+1, max(t.longestWrite, time.Since(began))
			l.acknowledged = append(l.acknowledged, name)
		})
	}
}

func (l *Load) read(ctx context.Context, client kubernetes.Interface) {
	for failures := 0; pause(ctx); {
		try, cancel := context.WithTimeout(ctx, time.Minute)
		_, err := client.CoreV1().Namespaces().Get(try, Namespace, metav1.GetOptions{})
		cancel()
		l.count(func(t *Tally) {
			t.reads++
			if err == nil || ctx.Err() != nil {
				failures = 0
				return
			}
			t.FailedReads = append(t.FailedReads, err)
			if failures++; failures == 2 {
				t.FailedTwice = append(t.FailedTwice, stamped(err))
			}
		})
	}
}

// stamped adds the time to an error, by which it can be found in the servers' logs.
func stamped(err error) error { return fmt.Errorf("%s: %w", time.Now().Format("15:04:05.000"), err) }

// Take returns the tally, and starts a new one.
func (l *Load) Take() (taken Tally) {
	l.count(func(t *Tally) { taken, *t = *t, Tally{} })
	return taken
}

// Written returns the names of all acknowledged writes.
func (l *Load) Written() (names []string) {
	l.count(func(*Tally) { names = slices.Clone(l.acknowledged) })
	return names
}

// Missing returns those of the written names that a server doesn't list.
func Missing(ctx context.Context, client kubernetes.Interface, written []string) ([]string, error) {
	list, err := client.CoreV1().ConfigMaps(Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	stored := map[string]bool{}
	for _, configMap := range list.Items {
		stored[configMap.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(written), func(name string) bool { return stored[name] }), nil
}
