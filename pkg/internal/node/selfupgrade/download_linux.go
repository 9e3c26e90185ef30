package selfupgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/selfbinary"
)

// unusableError says that the server's binary won't do for this machine, so that trying again is of no use.
type unusableError struct{ error }

// FetchInfo asks the server which binary it offers to this machine.
func FetchInfo(ctx context.Context, server rest.Interface) (info selfbinary.Info, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second) // the server first hashes its binary
	defer cancel()
	data, err := server.Get().AbsPath(cluster.BinaryInfoPath).Param(selfbinary.PlatformParameter, selfbinary.Platform).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	return info, err
}

// CheckOffer returns an error if this machine must not or can't run the binary that the server offers.
func CheckOffer(info selfbinary.Info) error {
	if info.Refusal != "" {
		return unusableError{errors.New(info.Refusal)}
	}
	if info.Platform != selfbinary.Platform {
		return unusableError{fmt.Errorf("the control plane's binary is for %s, and this machine is %s\n"+
			"Put nacelle %s for this machine in the server's --worker-binary-dir, and try again",
			info.Platform, selfbinary.Platform, info.Version)}
	}
	return nil
}

// HasDigest reports whether the file has that SHA-256.
func HasDigest(path, want string) bool {
	found, _, err := selfbinary.Digest(path)
	return err == nil && found == want
}

// Download fetches the server's binary. It replaces target only if the checksum matches and the binary runs on this machine.
func Download(ctx context.Context, server rest.Interface, info selfbinary.Info, target string) error {
	ctx, cancel := context.WithTimeout(ctx, selfbinary.DownloadTimeout)
	defer cancel()
	body, err := server.Get().AbsPath(cluster.BinaryPath).Param(selfbinary.PlatformParameter, selfbinary.Platform).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	return atomicfile.Copy(target, io.LimitReader(body, info.Size), 0o755, func(downloaded string) error {
		if !HasDigest(downloaded, info.SHA256) {
			return unusableError{errors.New("its SHA-256 is not what the server announced")}
		}
		return CheckVersion(ctx, downloaded, info)
	})
}

// CheckVersion checks that a binary runs, and has the server's versions. The server can't run a binary for another platform,
// so it doesn't notice if an upgrade has left an old one in its --worker-binary-dir.
func CheckVersion(ctx context.Context, binary string, info selfbinary.Info) error {
	output, err := exec.CommandContext(ctx, binary, "version").Output()
	if err != nil {
		return unusableError{fmt.Errorf("it does not run on this machine: %w", err)}
	}
	const advice = "replace it in the server's --worker-binary-dir"
	found, details, _ := strings.Cut(string(output), " (")
	if found != "nacelle "+info.Version {
		return unusableError{fmt.Errorf("it is %s, and the server is %s; %s", found, info.Version, advice)}
	}
	if found, _, _ := strings.Cut(details, ","); info.Kubernetes != "" && found != "Kubernetes "+info.Kubernetes {
		return unusableError{fmt.Errorf("it has %s, and the server has %s; %s", found, info.Kubernetes, advice)}
	}
	return nil
}
