package selfbinary

import (
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
)

// PlatformParameter is the query parameter with which a worker names its platform. A server that has no binary for that
// platform answers with its own, so the worker must check Info.Platform.
const PlatformParameter = "platform"

// filePrefix is followed by Go's name for an architecture, in the name of a binary for workers.
const filePrefix = "nacelle-linux-"

// Offer holds the binaries that workers can download: the running executable, and those for other platforms.
// Its zero value has only the former.
type Offer struct {
	others map[string]*binary
	// Refusal, if set, is why no worker may run these binaries.
	Refusal error
}

type binary struct {
	path func() (string, error)
	// describe reads the whole file at its first call.
	describe func() (Info, error)
}

func newBinary(platform string, path func() (string, error)) *binary {
	return &binary{path: path, describe: sync.OnceValues(func() (Info, error) {
		file, err := path()
		if err != nil {
			return Info{}, err
		}
		sum, size, err := Digest(file)
		return Info{Version: version.Nacelle(), Platform: platform, SHA256: sum, Size: size, Kubernetes: version.Kubernetes}, err
	})}
}

var running = newBinary(Platform, Path)

// ParseOffer finds and checks the binaries in a directory. It ignores files with other names.
func ParseOffer(dir string) (Offer, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return Offer{}, err
	}
	offer := Offer{others: map[string]*binary{}}
	for _, entry := range entries {
		arch, isBinary := strings.CutPrefix(entry.Name(), filePrefix)
		if !isBinary {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if err := checkBinary(path, arch); err != nil {
			return Offer{}, fmt.Errorf("%s: %w", path, err)
		}
		offer.others["linux/"+arch] = newBinary("linux/"+arch, func() (string, error) { return path, nil })
	}
	return offer, nil
}

// checkBinary checks that Go has built a file from this module, for Linux on an architecture.
func checkBinary(path, arch string) error {
	built, err := buildinfo.ReadFile(path)
	if err != nil {
		return err
	}
	if own, ok := debug.ReadBuildInfo(); ok && built.Main.Path != own.Main.Path {
		return errors.New("it is not nacelle, but " + built.Path)
	}
	for _, wanted := range []debug.BuildSetting{{Key: "GOOS", Value: "linux"}, {Key: "GOARCH", Value: arch}} {
		if !slices.Contains(built.Settings, wanted) {
			return fmt.Errorf("it was not built with %s=%s", wanted.Key, wanted.Value)
		}
	}
	return nil
}

func (o Offer) binaryFor(r *http.Request) *binary {
	platform := r.URL.Query().Get(PlatformParameter)
	if other := o.others[platform]; other != nil && platform != Platform {
		return other
	}
	return running
}

// ServeInfo is an HTTP handler that responds with a binary's Info as JSON.
func (o Offer) ServeInfo(w http.ResponseWriter, r *http.Request) {
	info, err := o.binaryFor(r).describe()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if o.Refusal != nil {
		info.Refusal = o.Refusal.Error()
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(info) // fails only if the client has gone
}

// ServeBinary is an HTTP handler that responds with a binary.
func (o Offer) ServeBinary(w http.ResponseWriter, r *http.Request) {
	if o.Refusal != nil { // older workers don't read Info.Refusal
		http.Error(w, o.Refusal.Error(), http.StatusConflict)
		return
	}
	file, err := open(o.binaryFor(r).path)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
}
