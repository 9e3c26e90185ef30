package manifests

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/objects"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textlist"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// NetworkPolicyAddon is the name under which the status reports the enforcement of NetworkPolicy.
const NetworkPolicyAddon = "network-policy"

// NetworkPolicyRBAC returns what agents need to enforce NetworkPolicy. A policy can select any pod as a peer, so they
// must see them all.
func NetworkPolicyRBAC() []objects.Object {
	follow := []string{"list", "watch"}
	return objects.Grant("nacelle:network-policy", []rbacv1.PolicyRule{
		{APIGroups: []string{corev1.GroupName}, Resources: []string{"pods", "namespaces"}, Verbs: follow},
		{APIGroups: []string{networkingv1.GroupName}, Resources: []string{"networkpolicies"}, Verbs: follow},
	}, objects.Group(cluster.AgentGroup))
}

// NetworkPolicyCheck finds out whether the cluster's policies are enforced.
type NetworkPolicyCheck struct {
	// Settings are those that the agents get, and have been since Since at the latest.
	Settings cluster.Settings
	Since    time.Time
	Nodes    []*corev1.Node
	// AgentVersion returns the version of a node's agent, if that is connected. It is nil if the tunnel is off.
	AgentVersion func(node string) (version string, connected bool)
}

// Run returns the health of the add-on, or nothing if it is off and no policy is ignored. A node that doesn't enforce
// policies is a problem once there is a policy, and until then only a note.
func (c NetworkPolicyCheck) Run(ctx context.Context, policies networkingclient.NetworkPolicyInterface) []Health {
	if !c.Settings.PodNetwork {
		return nil
	}
	health := Health{Name: NetworkPolicyAddon}
	enforced := c.Settings.EnforcesNetworkPolicy()
	failures, starting := c.failingNodes()
	if enforced && failures == "" {
		return []Health{health}
	}
	found, err := policies.List(ctx, metav1.ListOptions{Limit: 1})
	switch {
	case err != nil:
		health.Problem = readProblem(err)
	case !enforced && len(found.Items) == 0:
		return nil
	case !enforced:
		health.Note = "the cluster has NetworkPolicies, which are not enforced; `kubectl get networkpolicies -A` lists them"
	case len(found.Items) == 0:
		health.Note = "a policy would not be enforced on " + failures
	default:
		health.Problem, health.Starting = errors.New("policies are not enforced on "+failures), starting
	}
	return []Health{health}
}

// failingNodes names the ready nodes that don't enforce policies, each with its reason. starting is true if they all may
// be about to report that they do.
func (c NetworkPolicyCheck) failingNodes() (text string, starting bool) {
	var failures []string
	starting = true
	for _, node := range c.Nodes {
		_, condition := nodeutil.GetNodeCondition(&node.Status, cluster.NetworkPolicyUnavailable)
		switch {
		case !isReady(node):
		case condition != nil && condition.Status == corev1.ConditionTrue:
			failures, starting = append(failures, fmt.Sprintf("%s (%s)", node.Name, condition.Message)), false
		case condition == nil || c.isOutOfDate(node, condition):
			failures = append(failures, node.Name+" (its agent hasn't reported that it does; start it, or upgrade it if it is old)")
			readyAt := cluster.ReadyCondition(node).LastTransitionTime.Time
			starting = starting && min(time.Since(c.Since), time.Since(readyAt)) < timeToStart
		}
	}
	return textlist.FirstFew(failures, maxNodesNamed, ", "), starting
}

// isOutOfDate reports whether the condition is from another agent than the connected one, or from before the node's last boot.
func (c NetworkPolicyCheck) isOutOfDate(node *corev1.Node, condition *corev1.NodeCondition) bool {
	if c.AgentVersion != nil {
		if version, connected := c.AgentVersion(node.Name); connected {
			return condition.Message != cluster.NetworkPolicyEnforcedBy(version, node)
		}
	}
	return !strings.HasSuffix(condition.Message, node.Status.NodeInfo.BootID)
}
