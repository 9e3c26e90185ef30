package verify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/sandbox"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/server"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
)

// Each start of a rehearsal's copy is a child process, because a process can serve only one version of Kubernetes. The child runs
// in a sandbox, because upstream flags, and the files that they name, offer many ways to reach other services.

// stepOrder is the child's standard input.
type stepOrder struct {
	// Data is the copy's data directory, and Keys a directory for files that hold keys.
	Data, Keys string
	Identity   *identity.Identity
	Settings   server.CopySettings
	// Check asks for the upgrade check.
	Check     bool
	Verbosity int
}

// stepResult is the child's standard output.
type stepResult struct {
	Problem string
	Objects int
	Check   *upgradecheck.Report
}

// runInSandbox starts the copy once. If the child crashes, that is the result's Problem.
func (r Rehearsal) runInSandbox(ctx context.Context, order stepOrder) (result stepResult, err error) {
	input, err := json.Marshal(order)
	if err != nil {
		return result, err
	}
	var output bytes.Buffer
	var crash crashFinder
	cmd := exec.CommandContext(ctx, "/proc/self/exe", r.StepCommand...)
	cmd.Args[0], cmd.Env = os.Args[0], append(os.Environ(), "TMPDIR="+order.Keys)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &output, io.MultiWriter(&crash, r.Progress)
	err = sandbox.Run(cmd, order.Data, order.Keys)
	exit, crashed := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case crashed && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL:
		return stepResult{Problem: "it was killed, probably for lack of memory"}, nil
	case crashed:
		return stepResult{Problem: "it crashed: " + cmp.Or(crash.cause, exit.Error())}, nil
	case err != nil:
		return result, err
	}
	err = json.Unmarshal(output.Bytes(), &result)
	return result, err
}

// crashLine matches the first line of a fatal log entry, a panic or the command's error.
var crashLine = regexp.MustCompile(`(?m)^(F\d{4} |panic: |fatal error: |nacelle: ).*`)

// crashFinder is a writer that looks for the cause of a crash in a log.
type crashFinder struct {
	cause string
	// unfinished is the line that has not ended yet.
	unfinished []byte
}

func (f *crashFinder) Write(data []byte) (int, error) {
	text := slices.Concat(f.unfinished, data)
	end := bytes.LastIndexByte(text, '\n') + 1
	f.cause, f.unfinished = cmp.Or(f.cause, string(crashLine.Find(text[:end]))), text[end:]
	return len(data), nil
}

// RunStep is the child's side of a rehearsal. It starts the copy as input says, and writes the result to output.
func RunStep(ctx context.Context, input io.Reader, output io.Writer) error {
	var order stepOrder
	if err := json.NewDecoder(input).Decode(&order); err != nil || order.Identity == nil {
		return errors.New("only `nacelle upgrade rehearse` runs this command")
	}
	if err := logging.Setup(order.Verbosity); err != nil {
		return err
	}
	result, err := order.run(ctx)
	if err != nil {
		result = stepResult{Problem: strings.TrimSuffix(err.Error(), adviceForUnreadable)}
	}
	return json.NewEncoder(output).Encode(result)
}

func (o stepOrder) run(ctx context.Context) (stepResult, error) {
	keys, err := os.MkdirTemp(o.Keys, "")
	if err != nil {
		return stepResult{}, err
	}
	var dials atomic.Int64
	throwaway := server.Throwaway{
		Data: datadir.Dir(o.Data), Keys: rundir.Dir(keys), Header: backup.Header{Identity: o.Identity},
		Like: &o.Settings, OnDial: func() { dials.Add(1) },
	}
	results := make(chan stepResult, 1)
	err = throwaway.Run(ctx, func(ctx context.Context, running server.Copy) error {
		count, err := readEverything(ctx, running.Admin, running.Ready, &dials)
		if err != nil {
			return err
		}
		result := stepResult{Objects: count.Objects}
		if o.Check {
			report, err := running.CheckUpgrade(ctx)
			if err != nil {
				return fmt.Errorf("checking the upgrade: %w", err)
			}
			result.Check = &report
		}
		results <- result
		return nil
	})
	if err != nil {
		return stepResult{}, err
	}
	return <-results, nil
}
