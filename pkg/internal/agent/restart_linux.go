package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/util/wait"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

const podsKnownTimeout = 20 * time.Second

// restartable is a child that reads its CAs and certificates only at start.
type restartable struct {
	mu   sync.Mutex
	stop context.CancelFunc
	done chan struct{}
}

// keep calls run, and calls it again after each restart.
func (r *restartable) keep(ctx context.Context, run func(context.Context) error) error {
	for {
		current, stop := context.WithCancel(ctx)
		done := make(chan struct{})
		r.mu.Lock()
		r.stop, r.done = stop, done
		r.mu.Unlock()
		err := run(current)
		restarted := current.Err() != nil && ctx.Err() == nil
		stop()
		if close(done); !restarted {
			return err
		}
	}
}

// restart returns when the child that was running, if any, has ended.
func (r *restartable) restart(ctx context.Context) error {
	r.mu.Lock()
	stop, done := r.stop, r.done
	r.mu.Unlock()
	if stop == nil {
		return nil
	}
	stop()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// restartKubelet holds logs and exec back until the new kubelet knows its pods again.
func (a *agent) restartKubelet(ctx context.Context) error {
	return a.kubeletDoor.CloseWhile(ctx, func() error {
		before := countPods(ctx)
		if err := a.replaceKubelet(ctx); err != nil {
			return err
		}
		// It runs out if a pod has gone meanwhile.
		_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, podsKnownTimeout, true, func(ctx context.Context) (bool, error) {
			return countPods(ctx) >= before, nil
		})
		return nil
	})
}

// countPods returns -1 if the kubelet doesn't say.
func countPods(ctx context.Context) int {
	conn, err := grpc.NewClient("unix://"+worker.KubeletDir+"/pod-resources/kubelet.sock", grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return -1
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	pods, err := podresources.NewPodResourcesListerClient(conn).List(ctx, &podresources.ListPodResourcesRequest{})
	if err != nil {
		return -1
	}
	return len(pods.GetPodResources())
}

// replaceKubelet returns when the new one is healthy.
func (a *agent) replaceKubelet(ctx context.Context) error {
	var err error
	if a.ownsKubelet {
		err = a.kubelet.restart(ctx)
	} else {
		restart := exec.CommandContext(ctx, "systemctl", "restart", "kubelet.service")
		restart.Env = append(os.Environ(), "SYSTEMD_IGNORE_CHROOT=1")
		if output, failure := restart.CombinedOutput(); failure != nil {
			err = fmt.Errorf("systemctl restart kubelet: %w: %s", failure, strings.TrimSpace(string(output)))
		}
	}
	if err != nil {
		return err
	}
	// It has no limit: another restart would only make a slow kubelet begin again.
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		return probe(ctx, kubeletHealthURL) == nil, nil
	})
}
