package lifecycle

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// Sleep waits for the duration, and reports whether ctx is still alive.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// UntilNext returns the time to the next multiple of period on the clock. Loops that sleep for that long wake the process together.
func UntilNext(period time.Duration) time.Duration {
	return period - time.Duration(time.Now().UnixNano())%period
}

// Retry calls try until it succeeds or ctx ends, with pauses that grow to
// longest. An error that repeats is logged once a minute.
func Retry(ctx context.Context, what string, longest time.Duration, try func(context.Context) error) error {
	var logged string
	var loggedAt time.Time
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, longest) {
		began := time.Now()
		err := try(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err.Error() != logged || time.Since(loggedAt) > time.Minute {
			logging.Log().Error(err, what+" failed; trying again")
			logged, loggedAt = err.Error(), time.Now()
		}
		if time.Since(began) > time.Minute { // it had worked for a while
			pause = 50 * time.Millisecond
		}
		if !Sleep(ctx, wait.Jitter(pause, 0.2)) {
			return ctx.Err()
		}
	}
}

// Trigger wakes a loop. Any number of pulls before it looks count as one.
type Trigger chan struct{}

// NewTrigger returns a Trigger that hasn't been pulled.
func NewTrigger() Trigger { return make(Trigger, 1) }

// Pull never blocks.
func (t Trigger) Pull() {
	select {
	case t <- struct{}{}:
	default:
	}
}

// Wait returns after a pull or at most the duration, and reports whether ctx is still alive.
func (t Trigger) Wait(ctx context.Context, atMost time.Duration) bool {
	select {
	case <-t:
	case <-time.After(atMost):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
