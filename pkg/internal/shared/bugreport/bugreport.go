// Package bugreport defines what `nacelle report` collects, keeps secrets out of it, and packs it into one file. A server sends
// its part as a Report, and the command adds what it finds on its own machine.
//
// Allow lists decide what goes in wherever that is possible: the files themselves, the values of settings and of variables, and
// the lines of a log. Free text then passes through a Redactor.
package bugreport

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"
)

// Path is where a server sends its Report. RBAC grants it to no one but the admin.
const Path = "/nacelle/v1/report"

// These are the names of a server's files. Those that end in .pprof are binary, and all others are text.
const (
	ServerReadiness = "server/readiness.txt"
	ServerStatus    = "server/status.json"
	ServerMetrics   = "server/metrics.txt"
	ServerSettings  = "server/settings.txt"
	ServerLog       = "server/log.txt"
	ServerExit      = "server/last-exit.txt"
	HeapProfile     = "server/heap.pprof"
	CPUProfile      = "server/cpu.pprof"
	Goroutines      = "server/goroutines.txt"
)

// CPUProfileLength is how long the server's use of the CPU is sampled.
const CPUProfileLength = 5 * time.Second

// Report holds files, and the reasons why others are missing. Other versions read it, so add fields but never change one.
type Report struct {
	Files []File `json:"files"`
}

// File is one file of a report.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data,omitempty"`
	// Missing says why there is no such file.
	Missing string `json:"missing,omitempty"`
}

// Add adds a file, or if err is not nil, the reason why it is missing. A file that is already there stays as it is.
func (r *Report) Add(name string, data []byte, err error) {
	file := File{Name: name, Data: data}
	if err != nil {
		file = File{Name: name, Missing: strings.ReplaceAll(err.Error(), "\n", ". ")}
	}
	r.Merge(Report{Files: []File{file}})
}

// Merge adds the files of another report that r lacks.
func (r *Report) Merge(other Report) {
	for _, file := range other.Files {
		switch i := slices.IndexFunc(r.Files, func(own File) bool { return own.Name == file.Name }); {
		case i < 0:
			r.Files = append(r.Files, file)
		case r.Files[i].Missing != "" && file.Missing == "":
			r.Files[i] = file
		}
	}
}

// Redact passes all but the profiles through redact. Those hold only the names of functions and files, and numbers.
func (r *Report) Redact(redact func(string) string) {
	for i, file := range r.Files {
		if path.Ext(file.Name) != ".pprof" && file.Name != Goroutines {
			r.Files[i].Data = []byte(redact(string(file.Data)))
		}
		r.Files[i].Missing = redact(file.Missing)
	}
}

// Missing returns a line for each reason why files are missing, with their names.
func (r Report) Missing() string {
	var reasons []string
	names := map[string][]string{}
	for _, file := range r.Files {
		if file.Missing == "" {
			continue
		}
		if names[file.Missing] == nil {
			reasons = append(reasons, file.Missing)
		}
		names[file.Missing] = append(names[file.Missing], file.Name)
	}
	var text strings.Builder
	for _, reason := range reasons {
		fmt.Fprintf(&text, "%s: %s\n", strings.Join(names[reason], ", "), reason)
	}
	return text.String()
}

// Write writes the report as a tar.gz with one folder. Its file missing.txt holds the result of Missing.
func (r Report) Write(w io.Writer, folder string, now time.Time) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, file := range append([]File{{Name: "missing.txt", Data: []byte(r.Missing())}}, r.Files...) {
		if file.Missing != "" {
			continue
		}
		// A server chooses some of the names, and must not choose one outside the folder.
		name := path.Join(folder, path.Clean("/"+file.Name))
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(file.Data)), ModTime: now}); err != nil {
			return err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return err
		}
	}
	archiveErr := archive.Close()
	return errors.Join(archiveErr, compressed.Close())
}
