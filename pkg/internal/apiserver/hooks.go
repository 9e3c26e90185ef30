package apiserver

import (
	"context"
	"errors"
	"reflect"
	"time"

	genericserver "k8s.io/apiserver/pkg/server"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// repairHook starts loops that keep trying after it has given up on them, and that can't be started twice.
const repairHook = "start-service-ip-repair-controllers"

// makeHooksPatient keeps the process alive when storage stalls or loses its quorum during the start. Upstream
// exits if a post-start hook fails, and some fail after 30 s. It exports the table of hooks, but not the entries' fields.
func makeHooksPatient(server *genericserver.GenericAPIServer) error {
	hooks := server.PostStartHooks()
	for name, entry := range hooks {
		field := reflect.ValueOf(&entry).Elem().FieldByName("hook")
		if !field.IsValid() || field.Type() != reflect.TypeFor[genericserver.PostStartHookFunc]() {
			return errors.New("this version of Kubernetes keeps its post-start hooks in another way")
		}
		hook := (*genericserver.PostStartHookFunc)(field.Addr().UnsafePointer())
		*hook = patient(name, hurried(name, *hook))
		hooks[name] = entry
	}
	return nil
}

func patient(name string, hook genericserver.PostStartHookFunc) genericserver.PostStartHookFunc {
	return func(ctx genericserver.PostStartHookContext) error {
		// Retry fails only when the server stops.
		_ = lifecycle.Retry(ctx, "Starting the API server's "+name, time.Second, func(context.Context) error {
			err := hook(ctx)
			if err != nil && name == repairHook && ctx.Err() == nil {
				logging.Log().Info("The check of Services' addresses and ports goes on in the background", "err", err)
				return nil
			}
			return err
		})
		return nil
	}
}
