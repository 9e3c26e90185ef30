// Package stopsignal catches the signals that ask the process to stop.
//
// Kubernetes' packages take a noticeable time to initialise, in which SIGTERM
// would kill a server instead of stopping it. This package imports only the
// standard library, so that Go initialises it before them.
package stopsignal

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// Context ends with SIGTERM or SIGINT.
var Context = sync.OnceValues(func() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
})

func init() {
	// Not for every command: kubectl and the agent's children handle signals themselves.
	if len(os.Args) > 1 && os.Args[1] == "server" {
		Context()
	}
}
