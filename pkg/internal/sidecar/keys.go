package sidecar

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

// writeKeys writes the identity's CAs and keys as upstream reads them, and lists them.
func (s *Sidecar) writeKeys(id *identity.Identity) ([]status.Credential, error) {
	var inventory []status.Credential
	for _, bundle := range []struct {
		name string
		file rundir.File
		cas  identity.Keys
	}{
		{"cluster-ca", rundir.ClusterCAs, id.ClusterCAs},
		{"front-proxy-ca", rundir.FrontProxyCAs, id.FrontProxyCAs},
		{"etcd-ca", rundir.EtcdCAs, id.EtcdCAs},
	} {
		active, err := bundle.cas.Active().CA()
		if err != nil {
			return nil, err
		}
		if err := s.Run.Write(bundle.file, bundle.cas.Bundle()); err != nil {
			return nil, err
		}
		// An intermediate is of no use to some clients once one of its issuers has expired.
		first := slices.MinFunc(append(active.Chain, active.Cert), func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		inventory = append(inventory, status.Credential{Name: bundle.name, Kind: status.KindCA, Created: bundle.cas.Active().Created, Expires: first.NotAfter})
	}
	inventory = append(inventory,
		status.Credential{Name: "service-account-key", Kind: status.KindKey, Created: id.ServiceAccountKeys.Active().Created},
		status.Credential{Name: "encryption-key", Kind: status.KindKey, Created: id.EncryptionKeys.Active().Created})

	verifying, verifyingErr := publicKeys(id.ServiceAccountKeys)
	encryption, encryptionErr := encryptionConfig(id.EncryptionKeys)
	if err := errors.Join(verifyingErr, encryptionErr); err != nil {
		return nil, err
	}
	return inventory, errors.Join(
		s.Run.Write(rundir.APICAs, id.ClusterCAs.BundleWithIssuers()),
		s.Run.Write(rundir.SigningCA, id.ClusterCAs.Active().PEM()),
		s.Run.Write(rundir.UserCA, id.UserCA().PEM()),
		rundir.WriteJSON(s.Run, rundir.AdminGroups, id.Admin),
		s.Run.Write(rundir.ServiceAccountKeys, verifying),
		s.Run.Write(rundir.ServiceAccountKey, []byte(id.ServiceAccountKeys.Active().Secret)),
		s.Run.Write(rundir.EncryptionConfig, encryption),
	)
}

func publicKeys(keys identity.Keys) ([]byte, error) {
	var all []byte
	for _, key := range keys {
		private, err := pki.ParseKey([]byte(key.Secret))
		if err != nil {
			return nil, err
		}
		public, err := pki.EncodePublicKey(private)
		if err != nil {
			return nil, err
		}
		all = append(all, public...)
	}
	return all, nil
}

// encryptionConfig uses secretbox, which is authenticated and, unlike aesgcm,
// has no limit on writes under one key.
func encryptionConfig(keys identity.Keys) ([]byte, error) {
	secretbox := &apiserverv1.SecretboxConfiguration{}
	for _, key := range keys.ActiveFirst() {
		secretbox.Keys = append(secretbox.Keys, apiserverv1.Key{Name: key.Name, Secret: key.Secret})
	}
	return json.Marshal(apiserverv1.EncryptionConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserverv1.SchemeGroupVersion.String(), Kind: "EncryptionConfiguration"},
		Resources: []apiserverv1.ResourceConfiguration{{
			Resources: []string{"secrets"},
			Providers: []apiserverv1.ProviderConfiguration{{Secretbox: secretbox}},
		}},
	})
}
