package join

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/agent"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// While a command waits, it says what for. It says so again when the reason has changed, and now and then if it hasn't.
const (
	newReasonPause  = 5 * time.Second
	sameReasonPause = 30 * time.Second
)

// waitUntilReady waits until the agent is healthy, which includes kube-proxy's rules, and the Node is Ready. If the user
// brings their own CNI, the Node can't be Ready yet, and only has to exist.
func (j *joiner) waitUntilReady(ctx context.Context) error {
	client, err := host.Client(j.Endpoint, host.KubeletClientCert)
	if err != nil {
		return err
	}
	check := func(ctx context.Context) error {
		if err := agent.Health(ctx); err != nil {
			return err
		}
		node, err := client.CoreV1().Nodes().Get(ctx, j.NodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		ready := cluster.ReadyCondition(node)
		if ready.Status != corev1.ConditionTrue && j.settings.PodNetwork {
			return errors.New(ready.Message)
		}
		return nil
	}
	if err := waitForAgent(ctx, j.Timeout, j.progress, check); err != nil {
		return err
	}
	if j.settings.PodNetwork {
		j.printf("Node %s is Ready", j.NodeName)
	} else {
		j.printf("Node %s has joined, and will be Ready once your CNI runs on it", j.NodeName)
	}
	return nil
}

// waitForAgent polls check until it succeeds. After timeout, unless that is 0, it returns an error with the last failure.
func waitForAgent(ctx context.Context, timeout time.Duration, progress io.Writer, check func(context.Context) error) error {
	began := time.Now()
	printedAt, printed := began, ""
	for {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		reason := check(attempt)
		cancel()
		if reason == nil {
			return nil
		}
		waited := time.Since(began).Truncate(time.Second)
		if since := time.Since(printedAt); since >= sameReasonPause || since >= newReasonPause && reason.Error() != printed {
			printedAt, printed = time.Now(), reason.Error()
			fmt.Fprintf(progress, "Waiting for the node (%s): %s\n", waited, printed)
		}
		if timeout > 0 && time.Since(began) >= timeout || !lifecycle.Sleep(ctx, 200*time.Millisecond) {
			return fmt.Errorf("the agent is installed, but the node is not ready after %s: %w\n"+
				"The agent keeps trying; see `journalctl -u %s`", waited, reason, host.AgentUnit)
		}
	}
}
