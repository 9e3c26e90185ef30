// Package cluster holds what the server, the sidecar and the workers must agree on.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Where the sidecar publishes the Settings, in kube-system.
const (
	SettingsConfigMap = "nacelle-config"
	SettingsKey       = "settings.json"
)

// Settings are the choices of the cluster's operator that reach workers.
// Agents of other versions read them: add fields, never change one.
type Settings struct {
	Network
	Endpoint Endpoint `json:"endpoint,omitzero"`
	Domain   string   `json:"clusterDomain"`
	// APINames are the names and addresses in the API's serving certificate.
	APINames []string `json:"apiNames"`

	Tunnel     bool `json:"tunnel"`
	PodNetwork bool `json:"podNetwork"`
	KubeProxy  bool `json:"kubeProxy"`
	DNS        bool `json:"dns"`

	ImageMirror          string `json:"imageMirror,omitempty"`
	AgentImage           string `json:"agentImage,omitempty"`
	AgentImagePullSecret string `json:"agentImagePullSecret,omitempty"`
}

// FetchSettings reads the published Settings.
func FetchSettings(ctx context.Context, client kubernetes.Interface) (Settings, error) {
	configMap, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, SettingsConfigMap, metav1.GetOptions{})
	if err != nil {
		return Settings{}, err
	}
	return ParseSettings([]byte(configMap.Data[SettingsKey]))
}

// ParseSettings reads the Settings as JSON.
func ParseSettings(data []byte) (Settings, error) {
	var settings Settings
	err := json.Unmarshal(data, &settings)
	if err == nil && (len(settings.Services) == 0 || len(settings.Pods) == 0) {
		err = errors.New("an address range is missing")
	}
	if err != nil {
		return Settings{}, fmt.Errorf("reading the cluster's settings: %w", err)
	}
	return settings, nil
}

// WithAPINames returns the Settings with every name that a client may use for
// the API: the standard ones, the endpoint's and extra.
func (s Settings) WithAPINames(extra ...string) Settings {
	names := append([]string{
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + s.Domain,
		"localhost", "127.0.0.1", "::1", s.Forwarder().Addr().String(),
	}, extra...)
	for _, services := range s.Services {
		names = append(names, services.Addr().Next().String())
	}
	if !s.Endpoint.IsZero() {
		names = append(names, s.Endpoint.Host)
	}
	slices.Sort(names)
	s.APINames = slices.Compact(names)
	return s
}

// Reserves reports whether host, a name or an IP, belongs to the API server, to
// Services or to pods. A node with that name or certificate could pose as them.
func (s Settings) Reserves(ctx context.Context, host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if ip, err := netip.ParseAddr(host); err == nil {
		ip = ip.Unmap()
		return ip.IsLoopback() || ip.IsUnspecified() || s.Services.Contains(ip) || s.Pods.Contains(ip) ||
			slices.Contains(s.APINames, ip.String()) || s.endpointResolvesTo(ctx, ip)
	}
	_, parent, _ := strings.Cut(host, ".")
	return slices.Contains(s.APINames, host) || slices.Contains(s.APINames, "*."+parent) ||
		host == "apiserver-loopback-client" || strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".svc."+s.Domain)
}

// A failed lookup hides nothing: clients verify the name, which stays reserved.
func (s Settings) endpointResolvesTo(ctx context.Context, ip netip.Addr) bool {
	if s.Endpoint.IsZero() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	resolved, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", s.Endpoint.Host)
	return slices.ContainsFunc(resolved, func(other netip.Addr) bool { return other.Unmap() == ip })
}

// NoAgentImageWarning says what a node that kubeadm joins lacks while AgentImage isn't set.
func (s Settings) NoAgentImageWarning() string {
	missing := []string{"kubernetes.default"}
	if s.PodNetwork {
		missing = append(missing, "the pod network (they stay NotReady)")
	}
	if s.KubeProxy {
		missing = append(missing, "Services")
	}
	if s.Tunnel {
		missing = append(missing, "logs, exec and port-forward")
	}
	return "The server has no --agent-image, so on nodes that kubeadm joins these won't work: " + strings.Join(missing, "; ") + "."
}
