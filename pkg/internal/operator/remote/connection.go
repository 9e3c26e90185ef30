package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Connection is a client for one cluster. It has its own HTTP transport, so closing it affects no other client.
type Connection struct {
	kubernetes.Interface
	Credential Credential
	Config     *rest.Config
	HTTP       *http.Client
}

// Connect builds a client for the cluster. It makes no request.
func (c Credential) Connect() (*Connection, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return limitingTransport{next} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfigAndClient(config, httpClient)
	return &Connection{client, c, config, httpClient}, err
}

// Close closes the idle network connections. The client stays usable, and dials again for its next request.
func (c *Connection) Close() { utilnet.CloseIdleConnectionsFor(c.HTTP.Transport) }

// Probe checks that the API server is ready, and returns its version. A vendor's suffix is removed, because semantic
// versioning would sort v1.2.3-vendor before v1.2.3.
func (c *Connection) Probe(ctx context.Context) (string, error) {
	get := func(path string) ([]byte, error) { return c.Read(ctx, path, 256<<10) }
	if _, err := get("/readyz"); apierrors.IsInternalError(err) {
		return "", fmt.Errorf("%s answers, but says at /readyz that it isn't ready", c.Credential.Server)
	} else if err != nil {
		c.Close() // the network connection may be broken, so don't reuse it
		return "", err
	}
	body, err := get("/version")
	if err != nil {
		return "", err
	}
	var info version.Info
	if err := json.Unmarshal(body, &info); err != nil {
		return "", fmt.Errorf("%s doesn't answer /version as Kubernetes does", c.Credential.Server)
	}
	parsed, err := utilversion.ParseGeneric(info.GitVersion)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("v%d.%d.%d", parsed.Major(), parsed.Minor(), parsed.Patch()), nil
}
