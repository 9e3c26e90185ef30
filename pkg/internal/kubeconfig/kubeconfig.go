// Package kubeconfig writes kubeconfigs.
package kubeconfig

import (
	"errors"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

// Embedded returns a kubeconfig that needs no other file. Its cluster is named
// apart from others, so that several can be merged.
func Embedded(clusterName, server string, caBundle []byte, leaf pki.Leaf) ([]byte, error) {
	return encode(clusterName, leaf.Cert.Subject.CommonName,
		&clientcmdapi.Cluster{Server: server, CertificateAuthorityData: caBundle},
		&clientcmdapi.AuthInfo{ClientCertificateData: leaf.CertPEM, ClientKeyData: leaf.KeyPEM})
}

// Referring returns a kubeconfig that names its files, so that clients pick up renewals.
func Referring(server, caFile, leafFile string) ([]byte, error) {
	return encode("nacelle", "client",
		&clientcmdapi.Cluster{Server: server, CertificateAuthority: caFile},
		&clientcmdapi.AuthInfo{ClientCertificate: leafFile, ClientKey: leafFile})
}

func encode(clusterName, user string, cluster *clientcmdapi.Cluster, credential *clientcmdapi.AuthInfo) ([]byte, error) {
	name := user + "@" + clusterName
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{clusterName: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: credential},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: clusterName, AuthInfo: name}},
		CurrentContext: name,
	})
}

// WithUser returns a kubeconfig for the same cluster as one that Embedded made, with another credential.
func WithUser(embedded []byte, leaf pki.Leaf) ([]byte, error) {
	config, err := clientcmd.Load(embedded)
	if err != nil {
		return nil, err
	}
	for name, cluster := range config.Clusters {
		return Embedded(name, cluster.Server, cluster.CertificateAuthorityData, leaf)
	}
	return nil, errors.New("the kubeconfig names no cluster")
}

// WithServer returns a kubeconfig that Embedded made, pointed at another URL.
func WithServer(embedded []byte, server string) ([]byte, error) {
	config, err := clientcmd.Load(embedded)
	if err != nil {
		return nil, err
	}
	for _, cluster := range config.Clusters {
		cluster.Server = server
	}
	return clientcmd.Write(*config)
}

// Leaf returns the credential in a kubeconfig that Embedded made.
func Leaf(embedded []byte) (pki.Leaf, error) {
	config, err := clientcmd.Load(embedded)
	if err != nil {
		return pki.Leaf{}, err
	}
	for _, user := range config.AuthInfos {
		return pki.ParseLeaf(append(user.ClientCertificateData, user.ClientKeyData...))
	}
	return pki.Leaf{}, errors.New("the kubeconfig names no user")
}
