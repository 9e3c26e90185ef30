package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

var credentialExpiry = prometheus.NewDesc("nacelle_credential_expiry_timestamp_seconds", "When a certificate of the control plane expires.", []string{"name"}, nil)

func (s *server) credentials() ([]status.Credential, error) {
	credentials := []status.Credential{}
	data, err := s.config.Run().Read(rundir.Inventory)
	if err == nil {
		err = json.Unmarshal(data, &credentials)
	}
	for _, credential := range credentials {
		if time.Now().After(credential.Expires) {
			err = errors.Join(err, fmt.Errorf("the %s certificate has expired", credential.Name))
		}
	}
	return credentials, err
}

func (s *server) collectCredentials(gauge gaugeFunc) {
	credentials, _ := s.credentials()
	for _, credential := range credentials {
		gauge(credentialExpiry, credential.Expires.Unix(), credential.Name)
	}
}
