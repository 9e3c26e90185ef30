package sidecar

import (
	"context"
	"errors"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/sidecar/hostcluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/volumeclaim"
)

// volumeStartPatience is how long a pod's start waits for the hosting cluster to say how large the volume is.
const volumeStartPatience = 30 * time.Second

// volumeGrower grows the pod's volume, and tells the server how much of it to use.
type volumeGrower struct {
	tenant *hostcluster.Tenant
	pod    Pod
	dir    rundir.Dir
	// changed fires when the StatefulSet has changed.
	changed lifecycle.Trigger
	// logged is the latest detail in the log.
	logged string
}

// run calls ready once the server can learn the volume's size. A server that started without it would refuse writes to a large
// database, and delete backups that it has room for.
func (g *volumeGrower) run(ctx context.Context, ready func()) error {
	if err := os.MkdirAll(string(g.dir), 0o700); err != nil {
		return err
	}
	began, inputs := time.Now(), g.tenant.VolumeInputs()
	done, err := g.sync(ctx)
	for err != nil && !apierrors.IsForbidden(err) && time.Since(began) < volumeStartPatience && lifecycle.Sleep(ctx, time.Second) {
		done, err = g.sync(ctx)
	}
	ready()
	for {
		// A refusal can last for months, so ask less often the longer it takes.
		pause := min(time.Second+time.Since(began)/10, time.Minute)
		if done {
			pause = time.Hour
		}
		if !g.changed.Wait(ctx, pause) {
			return nil
		}
		if now := g.tenant.VolumeInputs(); now != inputs {
			began, inputs, done = time.Now(), now, false
		}
		if !done {
			done, _ = g.sync(ctx)
		}
	}
}

// sync takes one step, and writes the result for the server. An error becomes a warning in the status.
func (g *volumeGrower) sync(ctx context.Context) (done bool, err error) {
	before := g.dir.Volume()
	volume, done, err := g.tenant.GrowVolume(ctx, g.pod.Host.Ordinal)
	if ctx.Err() != nil || apierrors.IsConflict(err) {
		return false, err
	}
	if err != nil {
		volume.Volume = before
		if g.tenant.Annotation(volumeclaim.WantedAnnotation) != "" {
			volume.Notice = "The sidecar can't check the size of the volumes; see its log."
			volume.Detail = "Can't check the size of the volumes: " + err.Error() + "."
		}
	}
	// If `kubectl apply` could change the ConfigMap but not the claim template, the setting has a size that no volume has.
	if template := g.tenant.TemplateSize(); volume.Bytes == 0 && template < g.pod.VolumeSize {
		volume.Bytes = template
	}
	if volume.Detail != g.logged && volume.Detail != "" {
		logging.Log().Info(volume.Detail)
	}
	g.logged = volume.Detail
	if volume.Bytes != before.Bytes {
		logging.Log().Info("Setting the size of the volume", "bytes", volume.Bytes)
	}
	writeErr := rundir.WriteJSON(g.dir, rundir.VolumeFile, volume.Volume)
	return done && writeErr == nil, errors.Join(err, writeErr)
}
