// Package access holds credentials for other clusters, and makes service accounts in them.
package access

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Timeout bounds each request to another cluster.
const Timeout = 10 * time.Second

// Credential is all that is taken from a kubeconfig. It can't name a file or a program.
type Credential struct {
	Server, ServerName, Proxy, CA string
	Token, Cert, Key              string
}

// String keeps the secrets out of a log.
func (c Credential) String() string { return "a credential for " + c.Server }

// Parse reads a kubeconfig that an untrusted user may have written. Its errors repeat no secret.
func Parse(kubeconfig []byte) (Credential, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return Credential{}, errors.New("it is not a valid kubeconfig")
	}
	if err := selfContained(config); err != nil {
		return Credential{}, err
	}
	context := config.Contexts[config.CurrentContext]
	if context == nil && config.CurrentContext == "" && len(config.Contexts) == 1 {
		for _, only := range config.Contexts {
			context = only
		}
	}
	if context == nil || config.Clusters[context.Cluster] == nil || config.AuthInfos[context.AuthInfo] == nil {
		return Credential{}, errors.New("it needs a current context that names a cluster and a user")
	}
	cluster, user := config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo]
	server, err := url.Parse(cluster.Server)
	switch {
	case err != nil || server.Scheme != "https" || server.Host == "" || server.User != nil:
		return Credential{}, errors.New("its server must be an https URL without a password")
	case cluster.InsecureSkipTLSVerify:
		return Credential{}, errors.New("it has insecure-skip-tls-verify, which is refused; give certificate-authority-data")
	case user.Token == "" && (len(user.ClientCertificateData) == 0 || len(user.ClientKeyData) == 0):
		return Credential{}, errors.New("its user needs a token, or a client certificate and key")
	case user.Impersonate != "":
		return Credential{}, errors.New("it impersonates a user, which is refused")
	}
	return Credential{
		Server: strings.TrimRight(cluster.Server, "/"), ServerName: cluster.TLSServerName, Proxy: cluster.ProxyURL, CA: string(cluster.CertificateAuthorityData),
		Token: strings.TrimSpace(user.Token), Cert: string(user.ClientCertificateData), Key: string(user.ClientKeyData),
	}, nil
}

// selfContained refuses what would have the reader run a program, or send its own files to a server.
func selfContained(config *clientcmdapi.Config) error {
	var plugin, file bool
	for _, user := range config.AuthInfos {
		plugin = plugin || user.Exec != nil || user.AuthProvider != nil
		file = file || user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != ""
	}
	for _, cluster := range config.Clusters {
		file = file || cluster.CertificateAuthority != ""
	}
	switch {
	case plugin:
		return errors.New("it has an exec or auth-provider plugin, which is refused; use `nacelle adopt`, or a token")
	case file:
		return errors.New("it names a file, which is refused; embed the content with `kubectl config view --minify --flatten`")
	}
	return nil
}

// At returns the credential for another address of the same API.
func (c Credential) At(server string) Credential {
	c.Server = server
	return c
}

// WithToken returns another user's credential for the same API. An empty token is anonymous.
func (c Credential) WithToken(token string) Credential {
	c.Token, c.Cert, c.Key = token, "", ""
	return c
}

// Kubeconfig names its cluster and user after name, so that several can be merged.
func (c Credential) Kubeconfig(name string) ([]byte, error) {
	user := "admin@" + name
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.Server, TLSServerName: c.ServerName, ProxyURL: c.Proxy, CertificateAuthorityData: []byte(c.CA)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {Token: c.Token, ClientCertificateData: []byte(c.Cert), ClientKeyData: []byte(c.Key)}},
		Contexts:       map[string]*clientcmdapi.Context{user: {Cluster: name, AuthInfo: user}},
		CurrentContext: user,
	})
}

func (c Credential) config() (*rest.Config, error) {
	config := &rest.Config{
		Host: c.Server, BearerToken: c.Token, UserAgent: "nacelle-operator", Timeout: Timeout, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{ServerName: c.ServerName, CAData: []byte(c.CA), CertData: []byte(c.Cert), KeyData: []byte(c.Key)},
		// Any function here also keeps the transport out of client-go's process-wide cache.
		Proxy: http.ProxyFromEnvironment,
	}
	if c.Proxy != "" {
		proxy, err := url.Parse(c.Proxy)
		if err != nil {
			return nil, fmt.Errorf("the proxy-url for %s is not a URL", c.Server)
		}
		config.Proxy = http.ProxyURL(proxy)
	}
	return config, nil
}
