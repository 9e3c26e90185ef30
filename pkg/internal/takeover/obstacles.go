package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// fitToNodes drops the certSANs that cover a node, since a name of the API can't be a node's. It warns of nodes that can't get a serving certificate.
func (c *configuration) fitToNodes(ctx context.Context, stored *store) (notes []string, err error) {
	nodes, err := readAll[corev1.Node](ctx, stored, "/registry/minions/")
	var names, unserved, dropped []string
	for _, node := range nodes {
		names = append(names, node.Name)
		for _, address := range node.Status.Addresses {
			names = append(names, strings.ToLower(address.Address))
			if isIP := address.Type == corev1.NodeInternalIP || address.Type == corev1.NodeExternalIP; !isIP && !strings.EqualFold(address.Address, node.Name) {
				unserved = append(unserved, node.Name)
			}
		}
	}
	c.APIServer.CertSANs = slices.DeleteFunc(c.APIServer.CertSANs, func(san string) bool {
		covers := slices.ContainsFunc(names, func(name string) bool {
			_, parent, _ := strings.Cut(name, ".")
			return strings.EqualFold(san, name) || strings.EqualFold(san, "*."+parent)
		})
		if covers {
			dropped = append(dropped, san)
		}
		return covers
	})
	if len(dropped) > 0 {
		notes = append(notes, fmt.Sprintf("these certSANs cover a node, and are left out: %q", dropped))
	}
	if len(unserved) > 0 {
		notes = append(notes, fmt.Sprintf("these nodes have a DNS name other than their own, so they get no serving certificate, and logs and exec fail there: %q", slices.Compact(unserved)))
	}
	return notes, err
}

// webhookNotes names those that would keep the agents from starting, and can be reached only through them.
func webhookNotes(ctx context.Context, stored *store) ([]string, error) {
	mutating, mutatingErr := readAll[admissionv1.MutatingWebhookConfiguration](ctx, stored, "/registry/mutatingwebhookconfigurations/")
	validating, validatingErr := readAll[admissionv1.ValidatingWebhookConfiguration](ctx, stored, "/registry/validatingwebhookconfigurations/")
	system, systemErr := readAll[corev1.Namespace](ctx, stored, "/registry/namespaces/"+metav1.NamespaceSystem)
	if err := errors.Join(mutatingErr, validatingErr, systemErr); err != nil || len(system) == 0 {
		return nil, err
	}
	var blocking []string
	check := func(name string, policy *admissionv1.FailurePolicyType, namespaces, objects *metav1.LabelSelector, rules []admissionv1.RuleWithOperations) {
		if policy != nil && *policy == admissionv1.Fail && selects(namespaces, system[0].Labels) && selects(objects, nil) && slices.ContainsFunc(rules, coversAgents) {
			blocking = append(blocking, name)
		}
	}
	for _, configuration := range mutating {
		for _, hook := range configuration.Webhooks {
			check(hook.Name, hook.FailurePolicy, hook.NamespaceSelector, hook.ObjectSelector, hook.Rules)
		}
	}
	for _, configuration := range validating {
		for _, hook := range configuration.Webhooks {
			check(hook.Name, hook.FailurePolicy, hook.NamespaceSelector, hook.ObjectSelector, hook.Rules)
		}
	}
	if len(blocking) == 0 {
		return nil, nil
	}
	return []string{fmt.Sprintf("these webhooks are out of reach until Nacelle's agents run, and would keep them from starting; set their failurePolicy to Ignore until then: %q", blocking)}, nil
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || parsed.Matches(set)
}

func coversAgents(rule admissionv1.RuleWithOperations) bool {
	overlaps := func(given []string, wanted ...string) bool {
		return slices.ContainsFunc(given, func(name string) bool { return name == "*" || name == "*/*" || slices.Contains(wanted, name) })
	}
	return overlaps(rule.APIGroups, "", "apps", "certificates.k8s.io", "rbac.authorization.k8s.io") &&
		overlaps(rule.Resources, "pods", "daemonsets", "serviceaccounts", "configmaps", "certificatesigningrequests", "clusterroles", "clusterrolebindings", "roles", "rolebindings")
}
