// Package quickstart shortens the start of the commands that run for long. It acts in init, as other
// packages' init is a good part of that start; Go runs it before Kubernetes' because its path sorts first.
package quickstart

import (
	"os"

	"k8s.io/kubectl/pkg/util/i18n"

	"github.com/nacelle-k8s/nacelle/pkg/internal/memory"
)

func init() {
	if len(os.Args) < 2 || os.Args[1] != "server" && os.Args[1] != "sidecar" && os.Args[1] != "agent" {
		return
	}
	// kubectl would unpack its translations. This fails only if it already has.
	_ = i18n.SetLoadTranslationsFunc(func() error { return nil })
	if os.Args[1] == "server" {
		memory.Hurry()
	}
}
