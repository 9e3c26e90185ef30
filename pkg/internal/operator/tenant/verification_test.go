// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package tenant

import (
	"context"
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestARefusedCronJobHoldsBackNothingElse(t *testing.T) {
	refusal := errors.New("exceeded quota")
	refuse := func(ctx context.Context, next client.WithWatch, object runtime.ApplyConfiguration, options ...client.ApplyOption) error {
		if refusal != nil && object.(schema.ObjectKind).GroupVersionKind().GroupKind() == cronJobKind {
			return refusal
		}
		return next.Apply(ctx, object, options...)
	}
	hosting := fake.NewClientBuilder().WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme)).
		WithTypeConverters(managedfields.NewDeducedTypeConverter()).WithInterceptorFuncs(interceptor.Funcs{Apply: refuse}).Build()
	place := Place{Cluster: applier.In(hosting, nil, remote.Owner{Namespace: "fleet", Name: "acme"}), Namespace: "pods", Name: "acme"}
	factory, cache := newTenant(t).factory, &Cache{}
	request := Request{Spec: api.ControlPlaneSpec{Version: "v1.37.0"}, Endpoint: cluster.Endpoint{Host: "a.test", Port: 6443}}
	apply := func() (tenant *Tenant, cronJobs int) {
		tenant, err := factory.Find(t.Context(), place, cache, false)
		want.NoError(t, err)
		want.NoError(t, tenant.Apply(t.Context(), request))
		var list batchv1.CronJobList
		want.NoError(t, hosting.List(t.Context(), &list))
		return tenant, len(list.Items)
	}

	for _, replicas := range []int32{1, 3} {
		request.Spec.Replicas = &replicas
		tenant, _ := apply()
		want.Error(t, tenant.CheckVerification(), "set hosted.backups.verifyInterval to 0: CronJob ncp-acme-verify: exceeded quota")
		var pods appsv1.StatefulSet
		want.NoError(t, hosting.Get(t.Context(), tenant.key(""), &pods))
		want.Equal(t, *pods.Spec.Replicas, replicas)
	}

	refusal, *cache = nil, Cache{}
	tenant, cronJobs := apply()
	want.NoError(t, tenant.CheckVerification())
	want.Equal(t, cronJobs, 1)

	request.CannotVerify = true
	_, cronJobs = apply()
	want.Equal(t, cronJobs, 0)
}
