package worker

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kubeletapis "k8s.io/kubelet/pkg/apis"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// Config is the settings that `nacelle join` takes and hands on to the agent.
type Config struct {
	Endpoint      cluster.Endpoint
	NodeName      string
	NodeIPs       []netip.Addr
	Labels        []config.Arg
	Taints        []corev1.Taint
	CRISocket     string
	KubeletArgs   []config.Arg
	KubeProxyArgs []config.Arg
	Verbosity     int
}

// Declare ties the settings to set.
func (c *Config) Declare(set *config.Set) {
	config.Value(set, &c.Endpoint, "endpoint", "", "`host[:port]` of the control plane", cluster.ParseEndpoint)
	config.Value(set, &c.NodeName, "node-name", "", "the node's `name` (default: the host name, in lower case)", parseNodeName)
	config.List(set, &c.NodeIPs, "node-ip", "the node's `addresses`, one for each IP family (default: those of the default route)", parseNodeIP)
	config.List(set, &c.Labels, "node-label", "`key=value` labels of the node", parseLabel)
	config.List(set, &c.Taints, "node-taint", "`key[=value]:effect` taints that the node registers with", parseTaint)
	config.Value(set, &c.CRISocket, "cri-socket", "", "`path` of the container runtime's socket (default: containerd's, or else CRI-O's)", parseSocket)
	config.Args(set, &c.KubeletArgs, "kubelet-arg", "the kubelet")
	config.Args(set, &c.KubeProxyArgs, "kube-proxy-arg", "kube-proxy")
	logging.Declare(set, &c.Verbosity)
}

// Complete fills in what is found on the machine.
func (c *Config) Complete() error {
	if len(c.NodeIPs) > 2 || len(c.NodeIPs) == 2 && c.NodeIPs[0].Is4() == c.NodeIPs[1].Is4() {
		return errors.New("--node-ip: give one address, or one IPv4 and one IPv6 address")
	}
	if c.CRISocket == "" {
		c.CRISocket = findSocket()
	}
	if c.NodeName != "" {
		return nil
	}
	host, err := os.Hostname()
	if err == nil {
		c.NodeName, err = parseNodeName(host)
	}
	if err != nil {
		return fmt.Errorf("the host name is no node name (%w); set --node-name", err)
	}
	return nil
}

// LoadConfig reads what Save wrote.
func LoadConfig() (Config, error) { return loadConfig(ConfigFile) }

func loadConfig(path string) (Config, error) {
	var cfg Config
	err := config.LoadFile(path, cfg.Declare)
	return cfg, err
}

// Save writes the file from which the agent reads the same settings.
func (c *Config) Save() error {
	data, err := c.encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(ConfigDir, 0o755); err != nil {
		return err
	}
	return atomicfile.Write(ConfigFile, data, 0o600)
}

func (c *Config) encode() ([]byte, error) {
	taints := make([]string, len(c.Taints))
	for i := range c.Taints {
		taints[i] = c.Taints[i].ToString()
	}
	data, err := yaml.Marshal(struct {
		Endpoint      cluster.Endpoint `json:"endpoint"`
		NodeName      string           `json:"nodeName"`
		NodeIPs       []netip.Addr     `json:"nodeIP,omitempty"`
		Labels        []config.Arg     `json:"nodeLabel,omitempty"`
		Taints        []string         `json:"nodeTaint,omitempty"`
		CRISocket     string           `json:"criSocket"`
		KubeletArgs   []config.Arg     `json:"kubeletArg,omitempty"`
		KubeProxyArgs []config.Arg     `json:"kubeProxyArg,omitempty"`
		Verbosity     int              `json:"verbosity,omitempty"`
	}{c.Endpoint, c.NodeName, c.NodeIPs, c.Labels, taints, c.CRISocket, c.KubeletArgs, c.KubeProxyArgs, c.Verbosity})
	return append([]byte("# Written by `nacelle join`. After an edit: systemctl restart nacelle-agent\n"), data...), err
}

func parseNodeName(text string) (string, error) {
	name := strings.ToLower(text)
	// The name is also the value of the node's hostname label.
	if len(validation.IsDNS1123Subdomain(name))+len(validation.IsValidLabelValue(name)) > 0 {
		return "", fmt.Errorf("found %q, want at most 63 letters, digits, dashes and dots", text)
	}
	return name, nil
}

func parseNodeIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil || !ip.IsGlobalUnicast() {
		return ip, fmt.Errorf("found %q, want an address of this machine that others can reach", text)
	}
	return ip.Unmap(), nil
}

func parseLabel(text string) (config.Arg, error) {
	key, value, _ := strings.Cut(text, "=")
	if err := checkKeyAndValue(text, key, value); err != nil {
		return config.Arg{}, err
	}
	domain, _, prefixed := strings.Cut(key, "/")
	restricted := strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io")
	if prefixed && restricted && !kubeletapis.IsKubeletLabel(key) {
		return config.Arg{}, fmt.Errorf("a node may not give itself the label %s; set it after joining, with `kubectl label node`", key)
	}
	return config.Arg{Name: key, Value: value}, nil
}

func parseTaint(text string) (corev1.Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	switch effect := corev1.TaintEffect(effect); effect {
	case corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
		return corev1.Taint{Key: key, Value: value, Effect: effect}, checkKeyAndValue(text, key, value)
	default:
		return corev1.Taint{}, fmt.Errorf("%q must end in :NoSchedule, :PreferNoSchedule or :NoExecute", text)
	}
}

func checkKeyAndValue(text, key, value string) error {
	if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%q: a key and a value are at most 63 letters, digits, dashes, dots and underscores, and a key may start with DOMAIN/", text)
	}
	return nil
}

func parseSocket(text string) (string, error) {
	path := strings.TrimPrefix(text, "unix://")
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("found %q, want a path such as %s", text, containerdSocket)
	}
	return config.Text(path)
}
