package controllers

import (
	"context"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/klog/v2"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
	accountcontroller "k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/serviceaccount"

	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// newLegacyTokenController fills in Secrets of type kubernetes.io/service-account-token.
func (c *Controllers) newLegacyTokenController(ctx context.Context, shared manager.ControllerContext, root kubernetes.Interface) (manager.Controller, error) {
	key, err := keyutil.PrivateKeyFromFile(c.config.Run.Path(rundir.ServiceAccountKey))
	if err != nil {
		return nil, err
	}
	generator, err := serviceaccount.JWTTokenGenerator(serviceaccount.LegacyIssuer, key)
	if err != nil {
		return nil, err
	}
	cas, err := c.config.Run.Read(rundir.APICAs)
	if err != nil {
		return nil, err
	}
	core := shared.InformerFactory.Core().V1()
	controller, err := accountcontroller.NewTokensController(klog.FromContext(ctx), core.ServiceAccounts(), core.Secrets(), root,
		accountcontroller.TokensControllerOptions{TokenGenerator: generator, RootCA: cas})
	return ownController{names.ServiceAccountTokenController, func(ctx context.Context) {
		controller.Run(ctx, int(c.manager.SAController.ConcurrentSATokenSyncs))
	}}, err
}
