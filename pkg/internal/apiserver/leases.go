package apiserver

import (
	"time"

	controlplaneserver "k8s.io/kubernetes/pkg/controlplane/apiserver"
)

// renewLeasesSeldom slows the two writes that upstream makes every 10 s, which are nearly all that an idle server writes.
func renewLeasesSeldom(config *controlplaneserver.Config) {
	// Its lease lasts an hour.
	controlplaneserver.IdentityLeaseRenewIntervalPeriod = 5 * time.Minute
	// Only the proxy between servers of different versions reads this one, and it needs --peer-ca-file.
	if config.PeerProxy == nil {
		config.PeerEndpointReconcileInterval = 24 * time.Hour
	}
}
