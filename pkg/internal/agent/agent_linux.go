package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/filelock"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/tunnel"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

// ErrRunning means that another agent has this machine.
var ErrRunning = errors.New("a nacelle agent already runs on this machine\nStop it first; under systemd: systemctl stop nacelle-agent")

type agent struct {
	worker.Config
	// ownsKubelet is false on a node that kubeadm joined.
	ownsKubelet bool
	// nodeCert is the file of the kubelet's client certificate.
	nodeCert string
	health   *health
	// trust is nil until the cluster has said which CAs it has.
	trust              atomic.Pointer[cluster.Trust]
	kubelet, kubeProxy restartable
	kubeletDoor        tunnel.Door
	// servesNameOnly says which of its two serving certificates the kubelet uses.
	servesNameOnly atomic.Bool
}

// Run serves a machine that `nacelle join` has joined, until ctx ends. Pods keep running after that.
func Run(ctx context.Context, cfg worker.Config) error {
	if _, err := os.Lstat(worker.KubeletClientCert); err != nil || cfg.Endpoint.IsZero() {
		return errors.New("this machine has not joined a cluster, or you are not root\nRun, as root, the line that `nacelle token create` prints on the server")
	}
	if err := errors.Join(cfg.Complete(), CheckArgs(cfg)); err != nil {
		return err
	}
	return (&agent{Config: cfg, ownsKubelet: true, nodeCert: worker.KubeletClientCert}).run(ctx)
}

func (a *agent) run(ctx context.Context) error {
	lock, err := filelock.Try(worker.StateDir)
	if errors.Is(err, filelock.ErrHeld) {
		return ErrRunning
	} else if err != nil {
		return err
	}
	defer lock.Release()
	if err := atomicfile.Write(worker.PIDFile, []byte(strconv.Itoa(os.Getpid())), 0o644); err != nil {
		return err
	}
	if a.health, err = serveHealth(ctx); err != nil {
		return fmt.Errorf("opening the agent's health port: %w", err)
	}
	logging.Resume()
	logging.Log().Info("Starting the agent", "nacelle", version.Nacelle(), "node", a.NodeName, "endpoint", a.Endpoint)

	var background sync.WaitGroup
	defer background.Wait()
	settingsChanged, trustChanged := lifecycle.NewTrigger(), lifecycle.NewTrigger()
	background.Go(func() { a.keepCertificate(ctx, worker.AgentCert, a.agentRequest()) })
	background.Go(func() { a.followSettings(ctx, settingsChanged.Pull, trustChanged.Pull) })
	background.Go(func() { a.followTrust(ctx, trustChanged) })
	for ctx.Err() == nil {
		_ = lifecycle.Retry(ctx, "Setting up the node", 2*time.Second, func(ctx context.Context) error {
			return a.serveUntilChange(ctx, settingsChanged)
		})
	}
	return nil
}

// IsRunning reports whether an agent has this machine.
func IsRunning() bool {
	lock, err := filelock.Try(worker.StateDir)
	if err == nil {
		lock.Release()
	}
	return errors.Is(err, filelock.ErrHeld)
}
