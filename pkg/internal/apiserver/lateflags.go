package apiserver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	"k8s.io/apiserver/pkg/audit/policy"
	"k8s.io/apiserver/pkg/server/resourceconfig"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controlplane"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
)

// checkLateFlags looks at the values that upstream reads only while it builds
// the server. By then etcd runs, and a first start has made a cluster.
func (s *Server) checkLateFlags() (problems []error) {
	for _, arg := range s.config.Args {
		if arg.Value == "" {
			continue
		}
		if err := s.checkLateFlag(arg); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", arg.Name, err))
		}
	}
	return problems
}

func (s *Server) checkLateFlag(arg config.Arg) (err error) {
	if strings.HasSuffix(arg.Name, "-file") || arg.Name == "authentication-config" {
		if _, err := os.ReadFile(arg.Value); err != nil {
			return fmt.Errorf("%w; name a file that user %d can read", err, os.Geteuid())
		}
	}
	switch serving := s.options.SecureServing; arg.Name {
	case "audit-policy-file":
		_, err = policy.LoadPolicyFromFile(arg.Value)
	case "audit-log-path":
		if arg.Value != "-" {
			err = checkWritable(arg.Value)
		}
	case "authentication-config", "oidc-issuer-url":
		authentication := *s.options.Authentication
		authentication.ClientCert, authentication.RequestHeader = nil, nil // their files may not exist yet
		_, err = authentication.ToAuthenticationConfig()
	case "runtime-config":
		_, err = resourceconfig.MergeAPIResourceConfigs(controlplane.DefaultAPIResourceConfigSource(), s.options.APIEnablement.RuntimeConfig, legacyscheme.Scheme)
	case "tls-min-version":
		if _, err = cliflag.TLSVersion(serving.MinTLSVersion); err != nil {
			err = fmt.Errorf("%w; use one of %s", err, strings.Join(cliflag.TLSPossibleVersions(), ", "))
		}
	case "tls-cipher-suites":
		_, err = cliflag.TLSCipherSuites(serving.CipherSuites)
	}
	return err
}

// checkWritable tells whether path could be written, after making its missing directories.
func checkWritable(path string) error {
	err := unix.Access(path, unix.W_OK)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		return checkWritable(parent)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; name a place where user %d can write", path, err, os.Geteuid())
	}
	return nil
}
