package access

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

// Connection is a client that shares its sockets with no other.
type Connection struct {
	kubernetes.Interface
	Credential Credential
	Config     *rest.Config
	HTTP       *http.Client
}

// Connect sends nothing yet.
func (c Credential) Connect() (*Connection, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfigAndClient(config, httpClient)
	return &Connection{client, c, config, httpClient}, err
}

// Close drops the idle sockets. A later request dials again.
func (c *Connection) Close() { utilnet.CloseIdleConnectionsFor(c.HTTP.Transport) }

// Probe returns the version of an API that is ready, without a vendor's suffix, which would sort before the release.
func (c *Connection) Probe(ctx context.Context) (string, error) {
	get := func(path string) ([]byte, error) {
		return c.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).DoRaw(ctx)
	}
	if _, err := get("/readyz"); apierrors.IsInternalError(err) {
		return "", fmt.Errorf("%s answers, but says at /readyz that it isn't ready", c.Credential.Server)
	} else if err != nil {
		c.Close() // the socket may be dead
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
