package hostcluster

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const (
	testNamespace  = metav1.NamespaceDefault
	syncOptions    = "argocd.argoproj.io/sync-options"
	compareOptions = "argocd.argoproj.io/compare-options"
)

// fixture holds one tenant's objects in a real API server.
type fixture struct {
	*testing.T
	client kubernetes.Interface
	name   string
}

func TestHosting(t *testing.T) {
	client := localserver.Start(t).Admin(t)
	for name, test := range map[string]func(fixture){
		"one-creator-wins":   testOneCreatorWins,
		"no-update-is-lost":  testNoUpdateIsLost,
		"foreign-identity":   testForeignIdentity,
		"deleted-secret":     testDeletedSecret,
		"older-copy":         testOlderCopy,
		"damaged-secret":     testDamagedSecret,
		"new-is-protected":   testNewSecretIsProtected,
		"old-is-protected":   testExistingSecretIsProtected,
		"claim-is-protected": testClaimIsProtected,
		"volumes-grow":       testVolumesGrow,
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture{t, client, name}
			_, err := client.AppsV1().StatefulSets(testNamespace).Create(t.Context(), &appsv1.StatefulSet{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec: appsv1.StatefulSetSpec{
					Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: f.labels()},
					Template: corev1.PodTemplateSpec{
						ObjectMeta: metav1.ObjectMeta{Labels: f.labels()},
						Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "never-run", Image: "never-pulled"}}},
					},
				},
			}, metav1.CreateOptions{})
			want.NoError(t, err)
			test(f)
		})
	}
}

func (f fixture) labels() map[string]string {
	return map[string]string{"app.kubernetes.io/instance": f.name}
}

func (f fixture) connect() *Tenant {
	tenant, err := ConnectWith(f.Context(), f.client, testNamespace, f.name, func() {})
	want.NoError(f, err)
	return tenant
}

func (f fixture) newIdentity(generation int64) *identity.Identity {
	id, err := identity.New(time.Now())
	want.NoError(f, err)
	id.Generation = generation
	return id
}

// bootstrap returns a tenant that has saved its first identity.
func (f fixture) bootstrap() (*Tenant, *identity.Identity) {
	tenant, id := f.connect(), f.newIdentity(0)
	want.NoError(f, tenant.Identity().Save(f.Context(), id))
	return tenant, id
}

func (f fixture) secret() (*corev1.Secret, error) {
	return f.client.CoreV1().Secrets(testNamespace).Get(f.Context(), f.name+identitySuffix, metav1.GetOptions{})
}

func (f fixture) stored() string {
	secret, err := f.secret()
	want.NoError(f, err)
	return string(secret.Data[identity.SecretKey])
}

func (f fixture) encode(id *identity.Identity) string {
	data, err := id.Encode()
	want.NoError(f, err)
	return string(data)
}

// overwrite changes the Secret directly, as a user would.
func (f fixture) overwrite(content string) {
	secret, err := f.secret()
	want.NoError(f, err)
	secret.Data[identity.SecretKey] = []byte(content)
	_, err = f.client.CoreV1().Secrets(testNamespace).Update(f.Context(), secret, metav1.UpdateOptions{})
	want.NoError(f, err)
}

func (f fixture) deleteSecret() {
	want.NoError(f, f.client.CoreV1().Secrets(testNamespace).Delete(f.Context(), f.name+identitySuffix, metav1.DeleteOptions{}))
}

// repairUntil calls RepairIdentity, as the sidecar does, until the Secret is as wanted.
func (f fixture) repairUntil(tenant *Tenant, what string, isWanted func(*corev1.Secret) bool) {
	f.Helper()
	localserver.Eventually(f, what, func() error {
		if err := tenant.RepairIdentity(f.Context()); err != nil {
			return err
		}
		secret, err := f.secret()
		if err == nil && !isWanted(secret) {
			return fmt.Errorf("it has version %s and annotations %v", secret.ResourceVersion, secret.Annotations)
		}
		return err
	})
}

func (f fixture) repairUntilStored(tenant *Tenant, id *identity.Identity) {
	f.Helper()
	f.repairUntil(tenant, "the identity to be put back", func(secret *corev1.Secret) bool {
		return string(secret.Data[identity.SecretKey]) == f.encode(id)
	})
}

func (f fixture) awaitRepairError(tenant *Tenant) (problem error) {
	localserver.Eventually(f, "the sidecar to notice", func() error {
		problem = tenant.RepairIdentity(f.Context())
		if problem == nil {
			return fmt.Errorf("it reports nothing about %s", f.name)
		}
		return nil
	})
	return problem
}

// incrementEpoch is an update whose effects add up, so that a lost one shows.
func incrementEpoch(id *identity.Identity) (bool, error) {
	id.Recovery.Epoch++
	return true, nil
}

func testOneCreatorWins(f fixture) {
	first, second := f.connect(), f.connect()
	winner := f.newIdentity(0)
	want.NoError(f, first.Identity().Save(f.Context(), winner))
	want.Equal(f, second.Identity().Save(f.Context(), f.newIdentity(0)), identity.ErrConflict)
	loaded, err := second.Identity().Load(f.Context())
	want.NoError(f, err)
	want.Equal(f, loaded.ID, winner.ID)
	want.Equal(f, f.stored() == f.encode(winner), true)
}

func testNoUpdateIsLost(f fixture) {
	f.bootstrap()
	var replicas sync.WaitGroup
	for range 3 {
		store := f.connect().Identity()
		replicas.Go(func() {
			for range 5 {
				_, err := identity.Update(f.Context(), store, incrementEpoch)
				want.Error(f, err, "")
			}
		})
	}
	replicas.Wait()
	id, err := identity.Decode([]byte(f.stored()))
	want.NoError(f, err)
	want.Equal(f, []int64{id.Recovery.Epoch, id.Generation}, []int64{15, 16})
}

func testForeignIdentity(f fixture) {
	tenant, own := f.bootstrap()
	for _, generation := range []int64{own.Generation + 7, own.Generation} {
		foreign := f.newIdentity(generation)
		f.overwrite(f.encode(foreign))
		ctx, cancel := context.WithTimeout(f.Context(), 30*time.Second)
		_, err := identity.Update(ctx, tenant.Identity(), incrementEpoch)
		cancel()
		want.Error(f, err, "holds identity "+foreign.ID)
		want.Error(f, f.awaitRepairError(tenant), "not "+own.ID+" as before")
		if f.stored() != f.encode(foreign) {
			f.Fatalf("another cluster's identity of generation %d was overwritten", generation)
		}
		loaded, err := tenant.Identity().Load(f.Context())
		want.NoError(f, err)
		want.Equal(f, loaded.ID, own.ID)
	}
	f.deleteSecret() // as the error advises
	f.repairUntilStored(tenant, own)
}

func testDeletedSecret(f fixture) {
	tenant, id := f.bootstrap()
	f.deleteSecret()
	f.repairUntilStored(tenant, id)
}

func testOlderCopy(f fixture) {
	tenant, older := f.bootstrap()
	newer, err := identity.Update(f.Context(), tenant.Identity(), incrementEpoch)
	want.NoError(f, err)
	f.overwrite(f.encode(older))
	f.repairUntilStored(tenant, newer)
}

func testDamagedSecret(f fixture) {
	tenant, _ := f.bootstrap()
	f.overwrite("{")
	want.Error(f, f.awaitRepairError(tenant), "can't use the identity in Secret")
	_, err := identity.Update(f.Context(), tenant.Identity(), incrementEpoch)
	want.Error(f, err, "saving the identity")
	want.Equal(f, f.stored(), "{")
	_, err = f.connect().Identity().Load(f.Context()) // a new sidecar must not treat the Secret as missing
	want.Error(f, err, "can't use the identity in Secret")
}

func testNewSecretIsProtected(f fixture) {
	f.bootstrap()
	secret, err := f.secret()
	want.NoError(f, err)
	want.Equal(f, secret.Annotations, map[string]string{syncOptions: "Prune=false,Delete=false", compareOptions: "IgnoreExtraneous"})
	want.Equal(f, secret.Labels, f.labels())
	want.Equal(f, secret.OwnerReferences, nil)
}

func testExistingSecretIsProtected(f fixture) {
	const trackingID = "argocd.argoproj.io/tracking-id"
	content := f.encode(f.newIdentity(3))
	_, err := f.client.CoreV1().Secrets(testNamespace).Create(f.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: f.name + identitySuffix, Labels: f.labels(), Annotations: map[string]string{
			syncOptions: "Validate=false, Prune=confirm", trackingID: "app:/Secret:default/x",
		}},
		StringData: map[string]string{identity.SecretKey: content},
	}, metav1.CreateOptions{})
	want.NoError(f, err)
	f.repairUntil(f.connect(), "the annotations", func(secret *corev1.Secret) bool { return secret.Annotations[compareOptions] != "" })
	secret, err := f.secret()
	want.NoError(f, err)
	want.Equal(f, secret.Annotations, map[string]string{
		syncOptions: "Validate=false,Prune=false,Delete=false", compareOptions: "IgnoreExtraneous", trackingID: "app:/Secret:default/x",
	})
	want.Equal(f, f.stored() == content, true)
}
