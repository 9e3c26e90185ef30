// Package adopt registers an existing cluster with the operator, from a machine whose login may need a plugin.
package adopt

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
)

// The operator replaces the token as soon as it sees it. It lasts four times this long.
const firstRenewal = 6 * time.Hour

// Run makes the operator's account in target, and its Secret and control plane in management. A second run renews the Secret.
func Run(ctx context.Context, owner access.Owner, target, management *rest.Config) error {
	if target.Insecure {
		return errors.New("the context has insecure-skip-tls-verify, which the operator refuses; give it the cluster's CA")
	}
	targetClient, targetErr := kubernetes.NewForConfig(target)
	managementClient, managementErr := kubernetes.NewForConfig(management)
	custom, customErr := dynamic.NewForConfig(management)
	if err := errors.Join(targetErr, managementErr, customErr); err != nil {
		return err
	}
	planes := custom.Resource(api.GroupVersion.WithResource("nacellecontrolplanes")).Namespace(owner.Namespace)
	secrets := managementClient.CoreV1().Secrets(owner.Namespace)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: owner.Name + "-adopted", Labels: owner.Labels()}}

	// Whatever the management cluster would refuse is found before the other is touched.
	plane, err := controlPlane(owner, secret.Name)
	if err != nil {
		return err
	}
	_, err = planes.Create(ctx, plane, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	registered := apierrors.IsAlreadyExists(err)
	if registered {
		err = checkSame(ctx, planes, owner.Name, secret.Name)
	} else if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w\nCheck that %s has the operator, and namespace %s", err, management.Host, owner.Namespace)
	}
	if err != nil {
		return fmt.Errorf("the management cluster: %w", err)
	}
	earlier, err := secrets.Get(ctx, secret.Name, metav1.GetOptions{})
	if err == nil {
		secret.ResourceVersion, err = earlier.ResourceVersion, checkSecret(earlier, owner, target.Host)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("the management cluster: %w", err)
	}

	kubeconfig, err := swap(ctx, owner, target, targetClient)
	if err != nil {
		return fmt.Errorf("making the operator's account at %s: %w", target.Host, err)
	}
	if secret.Data = map[string][]byte{"value": kubeconfig}; secret.ResourceVersion == "" {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err == nil && !registered {
		_, err = planes.Create(ctx, plane, metav1.CreateOptions{})
	}
	return err
}

func controlPlane(owner access.Owner, secret string) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&api.NacelleControlPlane{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: api.ControlPlaneKind},
		ObjectMeta: metav1.ObjectMeta{Name: owner.Name},
		Spec:       api.ControlPlaneSpec{Type: api.External, External: &api.ExternalSpec{KubeconfigSecret: api.SecretKey{Name: secret}}},
	})
	return &unstructured.Unstructured{Object: fields}, err
}

func checkSame(ctx context.Context, planes dynamic.ResourceInterface, name, secret string) error {
	existing, err := planes.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if its, _, _ := unstructured.NestedString(existing.Object, "spec", "external", "kubeconfigSecret", "name"); its != secret {
		return fmt.Errorf("there is another control plane named %s; choose a --name", name)
	}
	return nil
}

func checkSecret(earlier *corev1.Secret, owner access.Owner, server string) error {
	credential, err := access.Parse(earlier.Data["value"])
	if access.OwnerOf(earlier) != owner || err == nil && credential.Server != server {
		return fmt.Errorf("there is a Secret %s for something else; choose a --name", earlier.Name)
	}
	return nil
}

func swap(ctx context.Context, owner access.Owner, target *rest.Config, client kubernetes.Interface) ([]byte, error) {
	if err := errors.Join(rest.LoadTLSFiles(target), owner.GrantAdmin(ctx, client)); err != nil {
		return nil, err
	}
	token, err := owner.Admin().Token(ctx, client, firstRenewal)
	if err != nil {
		return nil, err
	}
	return access.Credential{Server: target.Host, ServerName: target.ServerName, CA: string(target.CAData), Token: token}.Kubeconfig(owner.Name)
}
