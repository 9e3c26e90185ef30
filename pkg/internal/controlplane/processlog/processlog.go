// Package processlog keeps the recent log of a server or a sidecar, and the reason why it last exited, for `nacelle report`.
// It copies both to the run directory, where they outlast the process, and where a pod's other container can read them.
package processlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bugreport"
)

const (
	// maxLog limits the log in memory, and so its copy. In a pod that is in memory too, and there are two processes.
	maxLog = 60 << 10
	// maxEntry limits one entry of the log, and maxExit the record of an exit, which may hold the stacks of all goroutines.
	maxEntry = 4 << 10
	maxExit  = 8 << 10
	// flushTimeout is how long an exit waits for a disk that may have stalled.
	flushTimeout = 300 * time.Millisecond
)

// Process names a process's files in the run directory.
type Process struct {
	log rundir.File
	// run has one line that is written at the start. The reason for the exit, or the runtime's crash report, is appended to it.
	run rundir.File
	// previousRun is made from run at the next start.
	previousRun rundir.File
}

// These are the processes that keep a log.
var (
	Server  = Process{rundir.ServerLog, rundir.ServerRun, rundir.ServerPreviousRun}
	Sidecar = Process{rundir.SidecarLog, rundir.SidecarRun, rundir.SidecarPreviousRun}
)

// Log holds a process's recent lines. It implements logging.Recorder.
type Log struct {
	process  Process
	dir      rundir.Dir
	redactor *bugreport.Redactor
	changed  lifecycle.Trigger

	mu     sync.Mutex
	recent []byte
	// runFile is nil until Persist has succeeded.
	runFile *os.File

	// writing lets one goroutine at a time write the copy.
	writing sync.Mutex
}

// Start makes a Log the process's logging.Recorder. It writes no file until Persist is called.
func Start(process Process, dir rundir.Dir, redactor *bugreport.Redactor) *Log {
	l := &Log{process: process, dir: dir, redactor: redactor, changed: lifecycle.NewTrigger()}
	logging.RecordTo(l)
	return l
}

// Record implements logging.Recorder.
func (l *Log) Record(entry []byte) {
	text := l.redactor.Redact(string(entry))
	if len(text) > maxEntry {
		text = text[:maxEntry] + " [cut]\n"
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.append(text)
	l.changed.Fire()
}

// append drops the oldest lines to make room. The caller holds l.mu.
func (l *Log) append(text string) {
	if excess := len(l.recent) + len(text) - maxLog; excess > 0 {
		_, rest, _ := bytes.Cut(l.recent[min(excess, len(l.recent)):], []byte("\n"))
		l.recent = l.recent[:copy(l.recent, rest)]
	}
	if needed := len(l.recent) + len(text); needed > cap(l.recent) { // append itself would allocate beyond maxLog
		l.recent = append(make([]byte, 0, min(2*needed, maxLog)), l.recent...)
	}
	l.recent = append(l.recent, text...)
}

// Recent returns the recent lines, oldest first.
func (l *Log) Recent() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Clone(l.recent)
}

// Persist takes over the previous process's lines, and keeps a copy in the run directory from now on. If that fails, as on a
// full disk, the process runs without the copy.
func (l *Log) Persist() {
	if err := l.openFiles(); err != nil {
		logging.Log().Error(err, "Could not keep the log for `nacelle report`")
		return
	}
	go func() {
		for range l.changed {
			l.writeCopy()
			time.Sleep(time.Second)
		}
	}()
}

func (l *Log) openFiles() error {
	if err := os.MkdirAll(string(l.dir), 0o700); err != nil {
		return err
	}
	// Neither file exists at the first start.
	earlierLines, _ := readStart(l.dir.Path(l.process.log), maxLog)
	previous, _ := readStart(l.dir.Path(l.process.run), maxExit)
	// This comes before any write, because a long crash report may have filled the run directory.
	file, err := os.OpenFile(l.dir.Path(l.process.run), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	var previousErr error
	if previous != "" {
		if !hasEnded(previous) {
			previous += killed + " Its last lines were:\n" + lastLines(earlierLines, 5)
		}
		previous = l.redactor.Redact(previous[:min(len(previous), maxExit)])
		previousErr = os.WriteFile(l.dir.Path(l.process.previousRun), []byte(previous), 0o600)
	}
	_, writeErr := fmt.Fprintf(file, "Started at %s: %s", now(), bugreport.Versions())
	if err := errors.Join(previousErr, writeErr, debug.SetCrashOutput(file, debug.CrashOptions{})); err != nil {
		return errors.Join(err, file.Close())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	ownLines := string(l.recent)
	l.recent, l.runFile = nil, file
	l.append(earlierLines)
	l.append(ownLines)
	l.changed.Fire()
	return nil
}

// writeCopy doesn't sync the file, so that it costs etcd's disk next to nothing. It can't log an error, which would call it again.
func (l *Log) writeCopy() {
	l.writing.Lock()
	defer l.writing.Unlock()
	path := l.dir.Path(l.process.log)
	if err := os.WriteFile(path+".new", l.Recent(), 0o600); err != nil || os.Rename(path+".new", path) != nil {
		_ = os.Remove(path + ".new")
	}
}

// Flush implements logging.Recorder.
func (l *Log) Flush() { l.flush("") }

// Exit records why the process exits: with an error, or because ctx has ended. With neither, a panic is running the deferred
// calls, and the runtime will record that.
func (l *Log) Exit(ctx context.Context, err error) {
	reason := "it was asked to stop"
	if err != nil {
		reason = l.redactor.Redact(err.Error())
	} else if ctx.Err() == nil {
		l.Flush()
		return
	}
	l.flush(fmt.Sprintf("Exited at %s: %s\n", now(), reason))
}

func (l *Log) flush(exitLine string) {
	l.mu.Lock()
	file := l.runFile
	l.mu.Unlock()
	if file == nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = file.WriteString(exitLine) // the error is on stderr too
		l.writeCopy()
	}()
	select {
	case <-done:
	case <-time.After(flushTimeout):
	}
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }

const killed = "It recorded no exit, so it was killed, for example for lack of memory, or a fatal error ended it."

// hasEnded reports whether the record of a run has more than its first line.
func hasEnded(run string) bool { return strings.Contains(strings.TrimSpace(run), "\n") }

func lastLines(text string, count int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-count-1):], "")
}

func readStart(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return string(data), err
}

// ReadLog returns the copy of a process's recent lines. It is up to a second behind.
func (p Process) ReadLog(dir rundir.Dir) ([]byte, error) { return dir.Read(p.log) }

// ReadExits describes a process's previous run and its latest one, and how each ended.
func (p Process) ReadExits(dir rundir.Dir) ([]byte, error) {
	latest, err := readStart(dir.Path(p.run), maxExit)
	if err != nil {
		return nil, err
	}
	if !hasEnded(latest) {
		latest += "It has recorded no exit, so it still runs or was killed.\n"
	}
	text := "The latest run\n" + latest
	if previous, err := dir.Read(p.previousRun); err == nil {
		text += "\nThe run before\n" + string(previous)
	}
	// A crash report has the raw arguments of each call, and the registers.
	arguments := regexp.MustCompile(`(?m)\([^()\n]*0x[^()\n]*\)$|^\w+ +0x[0-9a-f]+$`)
	return []byte(arguments.ReplaceAllString(text, "(...)")), nil
}
