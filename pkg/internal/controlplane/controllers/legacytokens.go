package controllers

import (
	"context"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/keyutil"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
	accountcontroller "k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/serviceaccount"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
)

// newLegacyTokenController builds the controller that fills in Secrets of type kubernetes.io/service-account-token.
// Upstream's descriptor for it works only inside upstream's own Run function.
func newLegacyTokenController(
	ctx context.Context, shared manager.ControllerContext, root kubernetes.Interface, files rundir.Dir,
) (manager.Controller, error) {
	key, err := keyutil.PrivateKeyFromFile(files.Path(rundir.ServiceAccountKey))
	if err != nil {
		return nil, err
	}
	generator, err := serviceaccount.JWTTokenGenerator(serviceaccount.LegacyIssuer, key)
	if err != nil {
		return nil, err
	}
	cas, err := files.Read(rundir.APICAs)
	if err != nil {
		return nil, err
	}
	core := shared.InformerFactory.Core().V1()
	controller, err := accountcontroller.NewTokensController(loggingArgument(ctx), core.ServiceAccounts(), core.Secrets(), root,
		accountcontroller.TokensControllerOptions{TokenGenerator: generator, RootCA: cas})
	return customController{names.ServiceAccountTokenController, func(ctx context.Context) {
		controller.Run(ctx, int(shared.ComponentConfig.SAController.ConcurrentSATokenSyncs))
	}}, err
}
