// Package lifecycle starts components in order and stops them in reverse.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// Component is one long-running part of a program.
type Component struct {
	Name string
	// Run works until ctx ends. It calls ready once the next component may start.
	Run func(ctx context.Context, ready func()) error
	// StopWithin is how long Run gets to return. After that it is left behind,
	// so that one that hangs can't keep the others from stopping.
	StopWithin time.Duration
}

type running struct {
	Component
	cancel context.CancelFunc
	done   chan struct{}
}

// Run returns when ctx ends or a component fails, and all have been stopped.
// Its error is that of the first component that returned unasked.
func Run(ctx context.Context, components ...Component) error {
	failures := make(chan error, len(components))
	var started []running
	defer func() {
		for _, component := range slices.Backward(started) {
			component.stop()
		}
	}()
	for _, component := range components {
		if ctx.Err() != nil {
			return nil
		}
		ready := make(chan struct{})
		started = append(started, start(ctx, component, sync.OnceFunc(func() { close(ready) }), failures))
		select {
		case <-ready:
		case err := <-failures:
			return err
		case <-ctx.Done():
		}
	}
	select {
	case err := <-failures:
		return err
	case <-ctx.Done():
		return nil
	}
}

func start(parent context.Context, component Component, ready func(), failures chan<- error) running {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := component.Run(ctx, ready)
		switch {
		case ctx.Err() == nil && err == nil:
			failures <- fmt.Errorf("%s stopped unasked", component.Name)
		case ctx.Err() == nil:
			failures <- fmt.Errorf("%s: %w", component.Name, err)
		case err != nil && !errors.Is(err, context.Canceled):
			logging.Log().Error(err, "Did not stop cleanly", "component", component.Name)
		}
	}()
	return running{component, cancel, done}
}

func (r running) stop() {
	r.cancel()
	select {
	case <-r.done:
		logging.Log().V(1).Info("Stopped", "component", r.Name)
	case <-time.After(r.StopWithin):
		logging.Log().Info("Going on without waiting any longer", "component", r.Name, "waited", r.StopWithin)
	}
}
