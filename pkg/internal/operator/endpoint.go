package operator

import (
	"context"
	"net"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

func endpointAt(host string, port int64) (cluster.Endpoint, error) {
	if port == 0 {
		port = cluster.DefaultPort
	}
	endpoint, err := cluster.ParseEndpoint(net.JoinHostPort(host, strconv.FormatInt(port, 10)))
	if err != nil {
		err = problem.New("InvalidEndpoint", "controlPlaneEndpoint: %w", err)
	}
	return endpoint, err
}

// givenEndpoint returns the one that is already chosen, as Metal3's always is, or none.
func (p *pass) givenEndpoint(ctx context.Context) (cluster.Endpoint, error) {
	if own := p.plane.Spec.ControlPlaneEndpoint; own.Host != "" {
		return endpointAt(own.Host, int64(own.Port))
	}
	if p.cluster == nil {
		return cluster.Endpoint{}, nil
	}
	if its := p.cluster.Spec.ControlPlaneEndpoint; its.Host != "" {
		return endpointAt(its.Host, int64(its.Port))
	}
	ref := p.cluster.Spec.InfrastructureRef
	if !ref.IsDefined() {
		return cluster.Endpoint{}, nil
	}
	// It must exist, but need not be provisioned: some providers wait for the control plane.
	var infrastructure unstructured.Unstructured
	mapping, err := p.live.RESTMapper().RESTMapping(schema.GroupKind{Group: ref.APIGroup, Kind: ref.Kind})
	if err == nil {
		infrastructure.SetGroupVersionKind(mapping.GroupVersionKind)
		err = p.live.Get(ctx, client.ObjectKey{Namespace: p.plane.Namespace, Name: ref.Name}, &infrastructure)
	}
	if err != nil {
		return cluster.Endpoint{}, problem.New("WaitingForInfrastructure", "%s %s may hold the endpoint: %w", ref.Kind, ref.Name, err)
	}
	host, _, _ := unstructured.NestedString(infrastructure.Object, "spec", "controlPlaneEndpoint", "host")
	port, _, _ := unstructured.NestedInt64(infrastructure.Object, "spec", "controlPlaneEndpoint", "port")
	if host == "" {
		return cluster.Endpoint{}, nil
	}
	return endpointAt(host, port)
}

// publishEndpoint fixes it in the spec only for Cluster API, which reads it there once.
func (p *pass) publishEndpoint(ctx context.Context) error {
	if p.endpoint.IsZero() {
		return nil
	}
	p.plane.Status.Endpoint = p.endpoint.String()
	return p.edit(ctx, func(plane *api.NacelleControlPlane) {
		if p.cluster != nil && plane.Spec.ControlPlaneEndpoint.Host == "" {
			plane.Spec.ControlPlaneEndpoint = api.Endpoint{Host: p.endpoint.Host, Port: int32(p.endpoint.Port)}
		}
	})
}

func (p *pass) endpointMismatch() error {
	if p.cluster == nil || p.endpoint.IsZero() || p.cluster.Spec.ControlPlaneEndpoint.Host == "" {
		return nil
	}
	its, err := endpointAt(p.cluster.Spec.ControlPlaneEndpoint.Host, int64(p.cluster.Spec.ControlPlaneEndpoint.Port))
	if err == nil && its != p.endpoint {
		return problem.New("EndpointMismatch", "Cluster %s sends workers to %s, but the control plane's endpoint is %s", p.cluster.Name, its, p.endpoint)
	}
	return err
}
