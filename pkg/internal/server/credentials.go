package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nacelle-k8s/nacelle/pkg/internal/addons"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rotation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

const caWarning = 365 * 24 * time.Hour

var (
	credentialExpiry = prometheus.NewDesc("nacelle_credential_expiry_timestamp_seconds", "When a CA, certificate or kubeconfig of the control plane expires.", []string{"name"}, nil)
	credentialAge    = prometheus.NewDesc("nacelle_credential_created_timestamp_seconds", "When a credential of the control plane was made.", []string{"name"}, nil)
	rotationPhase    = prometheus.NewDesc("nacelle_rotation_phase_start_timestamp_seconds", "When the present phase of a running rotation began.", []string{"kind", "phase"}, nil)
)

// credentials returns the inventory, and an error that names whatever has expired.
func (s *server) credentials() ([]status.Credential, error) {
	credentials, err := rundir.ReadJSON[[]status.Credential](s.config.Run(), rundir.Inventory)
	credentials = append(credentials, status.Credential{
		Name: "loopback", Kind: status.KindCertificate, Created: s.began.UTC().Truncate(time.Second), Expires: s.api.LoopbackExpires(),
	})
	for _, credential := range credentials {
		if !credential.Expires.IsZero() && time.Now().After(credential.Expires) {
			err = errors.Join(err, fmt.Errorf("%s has expired", credential.Name))
		}
	}
	return credentials, err
}

func (s *server) credentialWarnings() (warnings []string) {
	credentials, _ := s.credentials()
	for _, credential := range credentials {
		if credential.Kind == status.KindCA && time.Until(credential.Expires) < caWarning {
			kind := identity.CA
			if credential.Name == "etcd-ca" {
				kind = identity.EtcdCA
			}
			warnings = append(warnings, fmt.Sprintf("The %s expires at %s. Replace it with `nacelle rotate %s`.", credential.Name, status.Expiry(credential.Expires, time.Now()), kind))
		}
	}
	if notice, _ := s.config.Run().Read(rundir.SidecarNotice); len(notice) > 0 {
		warnings = append(warnings, strings.Split(string(notice), "\n")...)
	}
	return warnings
}

// rotations adds to the sidecar's list what the user must see to during an overlap.
func (s *server) rotations() []status.Rotation {
	rotations, _ := rundir.ReadJSON[[]status.Rotation](s.config.Run(), rundir.Rotations)
	for i, r := range rotations {
		if identity.Phase(r.Phase) != identity.Overlap {
			continue
		}
		rotations[i].OlderPods = s.podsOlderThan(r.Since)
		if identity.Kind(r.Kind) == identity.ServiceAccountKey {
			rotations[i].TokenSecrets = s.oldTokenSecrets()
		}
	}
	return append([]status.Rotation{}, rotations...)
}

func (s *server) podsOlderThan(moment time.Time) (names []string) {
	pods, _ := s.pods.List(labels.Everything()) // a cache can't fail
	for _, pod := range pods {
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || pod.DeletionTimestamp != nil
		if started := pod.Status.StartTime; started != nil && started.Time.Before(moment) && !ended && !addons.Owns(pod) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *server) oldTokenSecrets() (names []string) {
	data, _ := s.config.Run().Read(rundir.ServiceAccountKey)
	key, err := pki.ParseKey(data)
	if err != nil {
		return nil
	}
	secrets, _ := s.secrets.List(labels.Everything())
	for _, secret := range secrets {
		if rotation.HoldsOldToken(secret, key.Public()) {
			names = append(names, secret.Namespace+"/"+secret.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *server) collectCredentials(gauge gaugeFunc) {
	credentials, _ := s.credentials()
	for _, credential := range credentials {
		if !credential.Expires.IsZero() {
			gauge(credentialExpiry, credential.Expires.Unix(), credential.Name)
		}
		if !credential.Created.IsZero() {
			gauge(credentialAge, credential.Created.Unix(), credential.Name)
		}
	}
	rotations, _ := rundir.ReadJSON[[]status.Rotation](s.config.Run(), rundir.Rotations)
	for _, r := range rotations {
		gauge(rotationPhase, r.Since.Unix(), r.Kind, r.Phase)
	}
}
