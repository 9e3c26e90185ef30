package apiserver

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
	schedulingv1 "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	rbacrest "k8s.io/kubernetes/pkg/registry/rbac/rest"
	schedulingrest "k8s.io/kubernetes/pkg/registry/scheduling/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// quickHooks are tried before upstream's of the same name, which sleep for a second before they begin.
var quickHooks = map[string]func(context.Context, kubernetes.Interface) error{
	rbacrest.PostStartHookName:       ensureRolesQuickly,
	schedulingrest.PostStartHookName: ensurePriorityClasses,
}

// hurried falls back on upstream's hook, so the quick one need handle nothing unusual.
func hurried(name string, hook genericserver.PostStartHookFunc) genericserver.PostStartHookFunc {
	quick, exists := quickHooks[name]
	if !exists {
		return hook
	}
	return func(hookCtx genericserver.PostStartHookContext) error {
		ctx, cancel := context.WithTimeout(hookCtx, 10*time.Second)
		defer cancel()
		client, err := kubernetes.NewForConfig(hookCtx.LoopbackClientConfig)
		if err == nil {
			err = quick(ctx, client)
		}
		if err == nil {
			return nil
		}
		logging.Log().V(1).Info("Leaving a hook to upstream", "hook", name, "reason", err)
		return hook(hookCtx)
	}
}

func ensurePriorityClasses(ctx context.Context, client kubernetes.Interface) error {
	classes := client.SchedulingV1().PriorityClasses()
	for _, class := range schedulingv1.SystemPriorityClasses() {
		_, err := classes.Get(ctx, class.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = classes.Create(ctx, class, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
