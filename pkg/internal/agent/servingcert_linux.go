package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

const kubeadmKubeletConfig = worker.KubeletDir + "/config.yaml"

// askForServingCertificate has a kubelet that signs its own, as those of an imported cluster do, get one from the cluster.
func askForServingCertificate() error {
	old, err := os.ReadFile(kubeadmKubeletConfig)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	changed, err := withServerTLSBootstrap(old)
	if err != nil {
		return fmt.Errorf("reading %s: %w", kubeadmKubeletConfig, err)
	} else if changed == nil {
		return nil
	}
	if err := markRestartDue(); err != nil {
		return err
	}
	return atomicfile.Write(kubeadmKubeletConfig, changed, 0o644)
}

// withServerTLSBootstrap returns nil if it is on, or the user has named a certificate. It keeps fields that it doesn't know.
func withServerTLSBootstrap(kubeletConfig []byte) ([]byte, error) {
	var serving struct {
		Bootstrap bool   `yaml:"serverTLSBootstrap"`
		CertFile  string `yaml:"tlsCertFile"`
	}
	if err := yaml.Unmarshal(kubeletConfig, &serving); err != nil || serving.Bootstrap || serving.CertFile != "" {
		return nil, err
	}
	fields := map[string]yaml.Node{}
	if err := yaml.Unmarshal(kubeletConfig, &fields); err != nil {
		return nil, err
	}
	fields["serverTLSBootstrap"] = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"}
	return yaml.Marshal(fields)
}
