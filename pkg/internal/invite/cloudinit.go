package invite

import (
	_ "embed" // for the script
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

//go:embed install.sh
var installScript string

type cloudConfig struct {
	WriteFiles []cloudFile `json:"write_files"`
	Commands   [][]string  `json:"runcmd"`
}

type cloudFile struct {
	Path        string `json:"path"`
	Permissions string `json:"permissions"`
	Content     string `json:"content"`
}

// CloudInit returns user data that turns a bare Debian or Ubuntu machine into a node.
// The cluster's values are files and arguments, never part of the script's text.
func (i Invitation) CloudInit() (string, error) {
	const dir = "/run/nacelle-join"
	server := i.Cluster.Endpoint.URL()
	data, err := yaml.Marshal(cloudConfig{
		WriteFiles: []cloudFile{
			{dir + "/ca.crt", "0600", string(pki.EncodeCerts(i.CAs...))},
			{dir + "/token", "0600", i.Token.Reveal() + "\n"},
			{dir + "/install.sh", "0600", installScript},
		},
		Commands: [][]string{{"sh", dir + "/install.sh", server, server + cluster.BinaryInfoPath, server + cluster.BinaryPath, i.pins(), i.Cluster.ImageMirror}},
	})
	return "#cloud-config\n" + strings.TrimSpace(string(data)), err
}
