// Package selfbinary hands the server's own executable to workers.
package selfbinary

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// Info describes the executable. Older agents and saved scripts read it: add fields, never change one.
type Info struct {
	Version  string `json:"version"`
	Platform string `json:"platform"`
	SHA256   string `json:"sha256"`
	Size     int64  `json:"size"`
}

// Platform is this binary's, as Info names it.
const Platform = runtime.GOOS + "/" + runtime.GOARCH

// Path returns a name of the running executable. On Linux it holds even after the file was replaced.
func Path() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// Open opens the running executable.
func Open() (*os.File, error) {
	path, err := Path()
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

// Describe reads the whole executable, on first use only.
var Describe = sync.OnceValues(func() (Info, error) {
	path, err := Path()
	if err != nil {
		return Info{}, err
	}
	sum, size, err := Digest(path)
	return Info{Version: version.Nacelle(), Platform: Platform, SHA256: sum, Size: size}, err
})

// ServeInfo answers with the Info as JSON.
func ServeInfo(w http.ResponseWriter, _ *http.Request) {
	info, err := Describe()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(info) // fails only if the client has gone
}

// Serve answers with the executable.
func Serve(w http.ResponseWriter, r *http.Request) {
	file, err := Open()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
}
