package controllers

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	baseconfig "k8s.io/component-base/config"
)

// actAs returns the loopback credential, narrowed to user's rights. Authorization,
// admission and the audit log see that user, and there is nothing to expire.
func actAs(loopback *rest.Config, user string, connection baseconfig.ClientConnectionConfiguration) *rest.Config {
	cfg := rest.CopyConfig(loopback)
	cfg.Impersonate = rest.ImpersonationConfig{UserName: user}
	cfg.QPS, cfg.Burst = connection.QPS, int(connection.Burst)
	return cfg
}

// perController gives each controller the identity that upstream's RBAC expects
// of it. It makes no request, so that a flapping API can't kill the process.
type perController struct{ base *rest.Config }

func (p perController) ConfigOrDie(name string) *rest.Config {
	cfg := rest.CopyConfig(p.base)
	cfg.Impersonate.UserName = serviceaccount.MakeUsername(metav1.NamespaceSystem, name)
	cfg.UserAgent += "/" + cfg.Impersonate.UserName
	return cfg
}

func (p perController) Config(name string) (*rest.Config, error) { return p.ConfigOrDie(name), nil }

func (p perController) Client(name string) (kubernetes.Interface, error) {
	return kubernetes.NewForConfig(p.ConfigOrDie(name))
}

func (p perController) ClientOrDie(name string) kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(p.ConfigOrDie(name))
}

func (p perController) DiscoveryClient(name string) (discovery.DiscoveryInterface, error) {
	return discovery.NewDiscoveryClientForConfig(p.ConfigOrDie(name))
}

func (p perController) DiscoveryClientOrDie(name string) discovery.DiscoveryInterface {
	return discovery.NewDiscoveryClientForConfigOrDie(p.ConfigOrDie(name))
}
