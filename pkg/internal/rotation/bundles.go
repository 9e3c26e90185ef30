package rotation

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/token"
)

const (
	// Aggregated APIs learn from this ConfigMap whom to trust.
	authenticationConfigMap = "extension-apiserver-authentication"
	podsConfigMap           = "kube-root-ca.crt"
)

func authenticationCAs(id *identity.Identity) map[string]identity.Keys {
	return map[string]identity.Keys{"client-ca-file": id.ClusterCAs, "requestheader-client-ca-file": id.FrontProxyCAs}
}

// each visits the objects of a list, a page at a time, so that a sidecar's memory suffices for any cluster.
func each[Item, List runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), selector string, visit func(Item) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = 250, 0
	return pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: selector}, func(object runtime.Object) error { return visit(object.(Item)) })
}

// bundles waits until the cluster hands the present CAs to joining nodes, to aggregated APIs and to pods.
func (d Driver) bundles(ctx context.Context, id *identity.Identity, _ identity.Rotation) (identity.Wait, error) {
	info, err := token.FetchClusterInfo(ctx, d.Client)
	if err != nil || string(pki.EncodeCerts(info.CAs...)) != string(id.ClusterCAs.Bundle()) {
		return identity.Wait{For: "ConfigMap kube-public/cluster-info"}, err
	}
	authentication, err := d.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, authenticationConfigMap, metav1.GetOptions{})
	if err != nil {
		return identity.Wait{}, err
	}
	for key, cas := range authenticationCAs(id) {
		published, _ := pki.ParseCerts([]byte(authentication.Data[key]))
		if !slices.ContainsFunc(published, among(identity.Keys{cas.Newest()})) {
			return identity.Wait{For: "ConfigMap kube-system/" + authenticationConfigMap}, nil
		}
	}

	// Nothing is written to a namespace that is being deleted.
	leaving := map[string]bool{}
	if err := each(ctx, d.Client.CoreV1().Namespaces().List, "status.phase=Terminating", func(namespace *corev1.Namespace) error {
		leaving[namespace.Name] = true
		return nil
	}); err != nil {
		return identity.Wait{}, err
	}
	var wait identity.Wait
	forPods := string(id.ClusterCAs.BundleWithIssuers())
	err = each(ctx, d.Client.CoreV1().ConfigMaps("").List, "metadata.name="+podsConfigMap, func(configMap *corev1.ConfigMap) error {
		if wait.For == "" && configMap.Data[corev1.ServiceAccountRootCAKey] != forPods && !leaving[configMap.Namespace] {
			wait.For = fmt.Sprintf("ConfigMap %s/%s", configMap.Namespace, podsConfigMap)
		}
		return nil
	})
	return wait, err
}

func among(cas identity.Keys) func(*x509.Certificate) bool {
	certs, _ := pki.ParseCerts(cas.Bundle()) // the identity was checked when it was read
	return func(cert *x509.Certificate) bool { return slices.ContainsFunc(certs, cert.Equal) }
}

// pruneAuthentication takes the old CAs away from aggregated APIs. Upstream only ever adds to that ConfigMap.
func (d Driver) pruneAuthentication(ctx context.Context, id *identity.Identity, _ identity.Rotation) (identity.Wait, error) {
	configMaps := d.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	configMap, err := configMaps.Get(ctx, authenticationConfigMap, metav1.GetOptions{})
	if err != nil || configMap.Data == nil {
		return identity.Wait{}, err
	}
	stale := false
	for key, cas := range authenticationCAs(id) {
		published, _ := pki.ParseCerts([]byte(configMap.Data[key]))
		if current := among(cas); slices.ContainsFunc(published, func(cert *x509.Certificate) bool { return !current(cert) }) {
			configMap.Data[key], stale = string(cas.Bundle()), true
		}
	}
	if !stale {
		return identity.Wait{}, nil
	}
	// The next round sees whether it has held.
	_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	return identity.Wait{For: "ConfigMap kube-system/" + authenticationConfigMap}, err
}
