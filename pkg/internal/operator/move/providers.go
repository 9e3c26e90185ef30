package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	clusterctl "sigs.k8s.io/cluster-api/cmd/clusterctl/client/cluster"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/config"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/repository"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	ownProvider = "control-plane-nacelle"
	// installedAnnotation tells a Deployment that a move has made, and whose provider it must finish, from someone else's.
	installedAnnotation = "nacelle.io/installed-by-move"
)

// providerTypes are also the kinds of cluster-api-operator, in the order of installing.
var providerTypes = []clusterctlv1.ProviderType{
	clusterctlv1.CoreProviderType, clusterctlv1.BootstrapProviderType, clusterctlv1.ControlPlaneProviderType, clusterctlv1.InfrastructureProviderType,
	clusterctlv1.IPAMProviderType, clusterctlv1.RuntimeExtensionProviderType, clusterctlv1.AddonProviderType,
}

type provider struct {
	kind                     clusterctlv1.ProviderType
	name, namespace, version string
}

func (p provider) label() string { return clusterctlv1.ManifestLabel(p.name, p.kind) }

func (p provider) is(other provider) bool { return p.label() == other.label() }

// providersIn returns those that clusterctl or cluster-api-operator has installed, the core first.
func providersIn(ctx context.Context, cluster client.Client) (found []provider, err error) {
	text := func(object unstructured.Unstructured, path ...string) string {
		value, _, _ := unstructured.NestedString(object.Object, path...)
		return value
	}
	inventory, err := listKind(ctx, cluster, clusterctlv1.GroupVersion.WithKind("Provider").GroupKind())
	for _, kind := range providerTypes {
		for _, entry := range inventory {
			if text(entry, "type") == string(kind) {
				found = append(found, provider{kind, text(entry, "providerName"), entry.GetNamespace(), text(entry, "version")})
			}
		}
		declared, listErr := listKind(ctx, cluster, schema.GroupKind{Group: "operator.cluster.x-k8s.io", Kind: string(kind)})
		err = errors.Join(err, listErr)
		for _, entry := range declared {
			next := provider{kind, entry.GetName(), entry.GetNamespace(), cmp.Or(text(entry, "status", "installedVersion"), text(entry, "spec", "version"))}
			if !slices.ContainsFunc(found, next.is) {
				found = append(found, next)
			}
		}
	}
	return found, err
}

// ensureProviders adopts those that the target has, however they were installed.
func (p *pass) ensureProviders(ctx context.Context) error {
	wanted, sourceErr := providersIn(ctx, p.Source)
	present, targetErr := providersIn(ctx, p.target)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return err
	}
	for _, next := range wanted {
		if i := slices.IndexFunc(present, next.is); i >= 0 {
			ours, oursErr := version.ParseSemantic(next.version)
			theirs, theirsErr := version.ParseSemantic(present[i].version)
			if oursErr == nil && theirsErr == nil && theirs.LessThan(ours) {
				return fmt.Errorf("the target has provider %s %s, which is older than %s here; upgrade it", next.label(), present[i].version, next.version)
			}
			continue
		}
		var running appsv1.DeploymentList
		if err := p.target.List(ctx, &running, client.MatchingLabels{clusterv1.ProviderNameLabel: next.label()}); err != nil {
			return err
		}
		isOthers := func(deployment appsv1.Deployment) bool { return deployment.Annotations[installedAnnotation] == "" }
		if slices.ContainsFunc(running.Items, isOthers) || next.label() == ownProvider { // ensureOperator does that one
			continue
		}
		if err := p.installProvider(ctx, next); err != nil {
			return fmt.Errorf("installing provider %s %s: %w", next.label(), next.version, err)
		}
	}
	return nil
}

// installProvider is `clusterctl init` for one, but that it installs cert-manager only for a provider that uses it.
func (p *pass) installProvider(ctx context.Context, wanted provider) error {
	p.configuring.Lock()
	defer p.configuring.Unlock()
	settings, err := config.New(ctx, p.ClusterctlConfig)
	if err != nil {
		return err
	}
	known, err := settings.Providers().Get(wanted.name, wanted.kind)
	if err != nil {
		return err
	}
	source, err := repository.New(ctx, known, settings)
	if err != nil {
		return err
	}
	components, err := source.Components().Get(ctx, repository.ComponentsOptions{Version: wanted.version, TargetNamespace: wanted.namespace})
	if err != nil {
		return err
	}
	target, objects := clusterctl.New(clusterctl.Kubeconfig{}, settings, clusterctl.InjectProxy(proxy{client: p.target})), components.Objs()
	if slices.ContainsFunc(objects, func(object unstructured.Unstructured) bool {
		return strings.HasPrefix(object.GetAPIVersion(), "cert-manager.io/")
	}) {
		if err := target.CertManager().EnsureInstalled(ctx); err != nil {
			return fmt.Errorf("cert-manager: %w", err)
		}
	}
	if err := target.ProviderInventory().EnsureCustomResourceDefinitions(ctx); err != nil {
		return err
	}
	for i := range objects {
		if objects[i].GetKind() == "Deployment" {
			annotate(&objects[i], installedAnnotation, "true")
		}
	}
	if err := target.ProviderComponents().Create(ctx, objects); err != nil {
		return err
	}
	return target.ProviderInventory().Create(ctx, components.InventoryObject()) // last, as it says that all is there
}
