package noderollout

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/selfbinary"
)

// answerTimeout is how long an agent may take to react. After a restart of the server, its watch may need a minute to reconnect.
const answerTimeout = 2 * time.Minute

// wait is what an order is waiting for, and since when.
type wait struct {
	reason string
	began  time.Time
}

// waited returns how long the order has been waiting for the same reason.
func (r *rollout) waited(order *nodeupgrade.Order, reason string) time.Duration {
	if r.waits == nil {
		r.waits = map[string]wait{}
	}
	if r.waits[order.ID].reason != reason {
		r.waits[order.ID] = wait{reason: reason, began: r.now}
	}
	return r.now.Sub(r.waits[order.ID].began)
}

// advanceOrders moves each order on, and removes those that have ended. While paused, only installations go on.
func (r *rollout) advanceOrders(ctx context.Context, paused bool) error {
	var remaining []nodeupgrade.Order
	for _, order := range r.state.Orders {
		ended := true
		node, err := r.Client.CoreV1().Nodes().Get(ctx, order.Node, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			r.eventf("%s: The Node was deleted", order.Node)
		case err != nil:
			return err
		default:
			ended = r.advanceOrder(ctx, &order, node, paused)
			if ended && order.Cordoned {
				if err := r.setCordoned(ctx, node, false); err != nil {
					return fmt.Errorf("uncordoning %s: %w", node.Name, err)
				}
			}
		}
		if ended {
			delete(r.waits, order.ID)
			r.listedAt = time.Time{}
		} else {
			remaining = append(remaining, order)
		}
	}
	r.state.Orders = remaining
	return nil
}

// advanceOrder moves one order on, and reports whether it has ended.
func (r *rollout) advanceOrder(ctx context.Context, order *nodeupgrade.Order, node *corev1.Node, paused bool) (ended bool) {
	report := nodeupgrade.ReportOf(node)
	if report.Attempt.OrderID != order.ID {
		report.Attempt = nodeupgrade.Attempt{}
	}
	switch {
	case report.Attempt.Status == nodeupgrade.Failed:
		return r.fail(order, report.Attempt.Failure)
	case order.Step == nodeupgrade.Install: // it can't be taken back, because the agent may have begun
		return r.awaitInstall(order, node, report)
	case r.state.Problem != "", !paused && order.Target != r.Own:
		r.eventf("%s: Left as it was", order.Node)
		return true
	case paused:
		delete(r.waits, order.ID)
		return false
	case report.Version == order.Target:
		r.eventf("%s: Already upgraded by other means", order.Node)
		return true
	case order.Step == nodeupgrade.Drain:
		return r.awaitDrain(ctx, order, node)
	default:
		return r.awaitDownload(order, node, report.Attempt.Status)
	}
}

// fail ends an order, and stops the rollout.
func (r *rollout) fail(order *nodeupgrade.Order, reason string) (ended bool) {
	r.eventf("%s: Failed: %s", order.Node, reason)
	r.stop(fmt.Sprintf("node %s failed: %s", order.Node, reason))
	return true
}

func (r *rollout) awaitDownload(order *nodeupgrade.Order, node *corev1.Node, status nodeupgrade.Status) (ended bool) {
	switch {
	case status == "":
		if r.waited(order, "answer") < answerTimeout {
			return false
		}
		r.eventf("%s: Skipped, as its agent hasn't answered in %s", order.Node, answerTimeout)
		r.state.Skipped.Add(nodeupgrade.NoAnswer, order.Node)
		return true
	case !nodeupgrade.IsReady(node):
		if limit := order.ReadyTimeout.Duration; r.waited(order, "ready") > limit {
			return r.fail(order, fmt.Sprintf("it stopped being Ready during the download, and hasn't come back in %s", limit))
		}
	case status != nodeupgrade.Downloaded:
		if r.waited(order, "download") > selfbinary.DownloadTimeout+answerTimeout {
			return r.fail(order, fmt.Sprintf("its download hasn't ended in %s", selfbinary.DownloadTimeout))
		}
	case cluster.MinorOf(node.Status.NodeInfo.KubeletVersion) != cluster.MinorOf(order.Target.Kubernetes):
		order.Step = nodeupgrade.Drain
		r.eventf("%s: Draining, for Kubernetes %s", order.Node, cluster.MinorOf(order.Target.Kubernetes))
	default:
		r.beginInstall(order)
	}
	return false
}

func (r *rollout) beginInstall(order *nodeupgrade.Order) {
	order.Step, order.Waiting, order.ReadyTimeout = nodeupgrade.Install, "", r.state.ReadyTimeout
	r.eventf("%s: Restarting the agent", order.Node)
}

func (r *rollout) awaitInstall(order *nodeupgrade.Order, node *corev1.Node, report nodeupgrade.Report) (ended bool) {
	if report.Attempt.Status == nodeupgrade.Upgraded && report.Version == order.Target && nodeupgrade.IsReady(node) {
		r.state.Upgraded++
		r.eventf("%s: Upgraded, and Ready", order.Node)
		return true
	}
	// The node decides by itself, within ReadyTimeout. It starts that time again if it reboots.
	if limit := 2*order.ReadyTimeout.Duration + answerTimeout; r.waited(order, "install") > limit {
		return r.fail(order, fmt.Sprintf("it has neither become Ready nor gone back in %s; "+
			"see `journalctl -u nacelle-upgrade -u nacelle-agent` on the machine", limit))
	}
	return false
}
