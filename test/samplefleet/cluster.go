package samplefleet

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// These are the names of the operator's resources.
const (
	Planes   = "nacellecontrolplanes"
	Rollouts = "nacellerollouts"
)

// Cluster is a management cluster in which a test does the operator's work.
type Cluster struct {
	*kubernetes.Clientset
	// Custom is a client for the operator's resources.
	Custom *rest.RESTClient
	t      *testing.T
}

// Connect returns the Cluster that config leads to.
func Connect(t *testing.T, config *rest.Config) *Cluster {
	t.Helper()
	scheme := runtime.NewScheme()
	want.NoError(t, api.AddToScheme(scheme))
	custom := rest.CopyConfig(config)
	custom.APIPath, custom.GroupVersion = "/apis", &api.GroupVersion
	custom.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(custom)
	want.NoError(t, err)
	return &Cluster{Clientset: localserver.Client(t, config), Custom: client, t: t}
}

// Install creates the chart's CRDs of those resources, and waits until they are served.
func (c *Cluster) Install(resources ...string) {
	c.t.Helper()
	root, err := toolcache.RepoRoot()
	want.NoError(c.t, err)
	for _, resource := range resources {
		crd, err := os.ReadFile(filepath.Join(root, "deploy/charts/nacelle-operator/templates/crds", resource+".yaml"))
		want.NoError(c.t, err)
		want.NoError(c.t, c.Custom.Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
			SetHeader("Content-Type", "application/yaml").Body(crd).Do(c.t.Context()).Error())
		localserver.Eventually(c.t, resource, func() error { return c.Custom.Get().Resource(resource).Do(c.t.Context()).Error() })
	}
}

// AddNamespace creates a namespace.
func (c *Cluster) AddNamespace(name string) {
	c.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := c.CoreV1().Namespaces().Create(c.t.Context(), namespace, metav1.CreateOptions{})
	want.NoError(c.t, err)
}

// Object is a control plane or a rollout.
type Object interface {
	metav1.Object
	runtime.Object
}

func resourceOf(object Object) string {
	if _, isRollout := object.(*api.NacelleRollout); isRollout {
		return Rollouts
	}
	return Planes
}

// Add creates objects with their statuses.
func (c *Cluster) Add(objects ...Object) {
	c.t.Helper()
	for _, object := range objects {
		want.NoError(c.t, c.add(object))
	}
}

func (c *Cluster) add(object Object) error {
	created := object.DeepCopyObject().(Object)
	err := c.Custom.Post().Namespace(object.GetNamespace()).Resource(resourceOf(object)).Body(object).Do(c.t.Context()).Into(created)
	if err != nil {
		return err
	}
	object.SetUID(created.GetUID())
	object.SetResourceVersion(created.GetResourceVersion())
	return c.report(object)
}

// Report writes the status of an object that Add has created.
func (c *Cluster) Report(object Object) {
	c.t.Helper()
	want.NoError(c.t, c.report(object))
}

func (c *Cluster) report(object Object) error {
	return c.Custom.Put().Namespace(object.GetNamespace()).Resource(resourceOf(object)).Name(object.GetName()).SubResource("status").
		Body(object).Do(c.t.Context()).Into(object)
}

// Remove deletes an object.
func (c *Cluster) Remove(object Object) {
	c.t.Helper()
	request := c.Custom.Delete().Namespace(object.GetNamespace()).Resource(resourceOf(object)).Name(object.GetName())
	want.NoError(c.t, request.Do(c.t.Context()).Error())
}

// Record creates an Event.
func (c *Cluster) Record(event *corev1.Event) {
	c.t.Helper()
	want.NoError(c.t, c.record(event))
}

func (c *Cluster) record(event *corev1.Event) error {
	_, err := c.CoreV1().Events(event.Namespace).Create(c.t.Context(), event, metav1.CreateOptions{})
	return err
}
