package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
)

// awaitVolume keeps a replica without data from joining while its volume is smaller than those of the others. A new claim has
// the size that the tenant was created with, until the sidecar has grown it. Whether existing data is outdated shows only later, so
// package replica checks again before it joins.
func awaitVolume(ctx context.Context, cfg Config, monitor *monitor) error {
	if !cfg.Run().Volume().TooSmall {
		return nil
	}
	if hasData, err := cfg.DataDir.HoldsCluster(); hasData || err != nil {
		return err
	}
	const reason = "for the volume to grow to the size that the other replicas use"
	monitor.setStartupCheck(func() error { return errors.New("waiting " + reason + ". " + cfg.Run().Volume().Notice) })
	logging.Log().Info("Waiting " + reason)
	for cfg.Run().Volume().TooSmall {
		if !lifecycle.Sleep(ctx, lifecycle.UntilNext(time.Second)) {
			return ctx.Err()
		}
	}
	monitor.setStartupCheck(stillStarting)
	return nil
}

func (s *server) volumeWarnings() (warnings []string) {
	volume := s.config.Run().Volume()
	if volume.Notice != "" {
		warnings = append(warnings, volume.Notice)
	}
	// A file system needs a part of its volume for itself, but not a fifth.
	space, err := diskspace.At(string(s.config.DataDir))
	if err == nil && volume.Bytes > s.config.Storage.VolumeSize && space.Size < volume.Bytes/5*4 {
		warnings = append(warnings, fmt.Sprintf("The volume's claim has grown to %d MiB, but its file system has only %d MiB, "+
			"which limits the quota. Restart pod %s, or check the storage driver.",
			volume.Bytes>>20, space.Size>>20, s.config.ReplicaHost.Name()))
	}
	return warnings
}
