// Package selfbinary reads the running executable and serves it and those for other architectures over HTTP.
// Workers download one from the server when they join or upgrade.
package selfbinary

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"runtime"
	"time"
)

// Info describes an executable. Older agents and saved install scripts read it, so add fields but never change one.
type Info struct {
	Version  string `json:"version"`
	Platform string `json:"platform"`
	SHA256   string `json:"sha256"`
	Size     int64  `json:"size"`
	// Kubernetes is the version of the kubelet in it. Older servers leave it out.
	Kubernetes string `json:"kubernetesVersion,omitempty"`
	// Refusal says why no worker may run the binary. The server then doesn't send it.
	Refusal string `json:"refusal,omitempty"`
}

// DownloadTimeout limits a worker's download of a binary.
const DownloadTimeout = 30 * time.Minute

// Platform is the OS and architecture of this binary, in the format of Info.Platform.
const Platform = runtime.GOOS + "/" + runtime.GOARCH

// Path returns a path of the running executable. On Linux, the path still refers to it after its file has been
// replaced.
func Path() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// Open opens the running executable.
func Open() (*os.File, error) { return open(Path) }

func open(find func() (string, error)) (*os.File, error) {
	path, err := find()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Digest returns the SHA-256 of a file in hex, and its size.
func Digest(path string) (string, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), size, err
}
