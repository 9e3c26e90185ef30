package selfupgrade

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/selfbinary"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestABinaryOfAnotherVersionThanTheServersIsRefused(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "nacelle")
	want.NoError(t, os.WriteFile(binary, []byte("#!/bin/sh\necho 'nacelle v1.0.0 (Kubernetes v1.37.2, etcd)'"), 0o700))
	want.NoError(t, CheckVersion(t.Context(), binary, selfbinary.Info{Version: "v1.0.0"}))
	want.Error(t, CheckVersion(t.Context(), binary, selfbinary.Info{Version: "v1.1.0"}), "it is nacelle v1.0.0, and the server is v1.1.0")
	want.NoError(t, CheckVersion(t.Context(), binary, selfbinary.Info{Version: "v1.0.0", Kubernetes: "v1.37.2"}))
	want.Error(t, CheckVersion(t.Context(), binary, selfbinary.Info{Version: "v1.0.0", Kubernetes: "v1.36.8"}),
		"it has Kubernetes v1.37.2, and the server has v1.36.8")
}
