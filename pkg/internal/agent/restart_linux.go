package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const kubeletStartTimeout = time.Minute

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

// restartKubelet returns when the new one is healthy.
func (a *agent) restartKubelet(ctx context.Context) error {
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
	if timeout := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, kubeletStartTimeout, false, func(ctx context.Context) (bool, error) {
		err = probe(ctx, kubeletHealthURL)
		return err == nil, nil
	}); timeout != nil {
		return fmt.Errorf("the kubelet hasn't come back: %w", errors.Join(timeout, err))
	}
	return nil
}
