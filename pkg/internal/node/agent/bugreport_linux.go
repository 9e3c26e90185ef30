package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/selfupgrade"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bugreport"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/installer"
)

const (
	// journalEntries is how many of the journal's latest entries are read, and maxJournal is how much of them a report keeps.
	journalEntries = 20_000
	maxJournal     = 1 << 20
	commandTimeout = 30 * time.Second
)

// BugReport returns this worker's part of `nacelle report`. It is empty on a machine that has never begun to join a cluster.
func BugReport(ctx context.Context) (report bugreport.Report) {
	if !exists(host.StateDir) && !exists(host.ConfigFile) && !exists(installer.UnitFile) {
		return report
	}
	given, settingsErr := givenSettings()
	settings := bugreport.DescribeSettings(given, os.Environ())
	// The agent runs the installed binary, which may be another one than this.
	versions, err := output(ctx, host.InstalledBinary, "version")
	report.Add("worker/version.txt", versions, err)
	report.Add("worker/status.txt", describeAgent(ctx), nil)
	if errors.Is(settingsErr, os.ErrPermission) { // without the settings, their values can't be removed from the journal
		report.Add("worker/journal.txt", nil, settingsErr)
	} else {
		journal, err := readJournal(ctx)
		report.Add("worker/journal.txt", journal, err)
	}
	report.Redact(settings.Redact)
	report.Add("worker/settings.txt", []byte(bugreport.DescribeSettings(given, nil).Text), settingsErr)
	return report
}

// givenSettings returns what the agent's file sets. Its errors quote no value.
func givenSettings() ([]config.Arg, error) {
	if _, err := os.ReadFile(host.ConfigFile); errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("%w; run this as root", err)
	} else if err != nil {
		return nil, err
	}
	var set *config.Set
	err := config.LoadFile(host.ConfigFile, func(declared *config.Set) {
		set = declared
		new(host.Config).Declare(set)
	})
	if err != nil {
		err = errors.New(host.ConfigFile + " is invalid; `nacelle agent` says why")
	}
	return set.Given(), err
}

func describeAgent(ctx context.Context) []byte {
	text := "The agent is ready.\n"
	if err := Health(ctx); err != nil {
		text = fmt.Sprintf("The agent is not ready: %v\n", err)
	}
	unit, err := output(ctx, "systemctl", "show", host.AgentUnit,
		"--property=LoadState,ActiveState,SubState,Result,NRestarts,ExecMainStatus,ExecMainStartTimestamp,MemoryCurrent")
	if err != nil {
		return fmt.Appendf(nil, "%sThe state of its unit is unknown: %v\n", text, err)
	}
	return append([]byte(text), unit...)
}

func readJournal(ctx context.Context) ([]byte, error) {
	entries, err := output(ctx, "journalctl", "--quiet", "--no-pager", "--all", "--output=json", "--output-fields=MESSAGE,_COMM",
		"--lines="+strconv.Itoa(journalEntries), "--unit="+host.AgentUnit, "--unit="+selfupgrade.ServiceName, "--unit="+installer.UnitName)
	if err != nil {
		return nil, err
	}
	text := filterJournal(entries)
	if len(text) == 0 {
		return nil, errors.New("the journal has no entry of " + host.AgentUnit + "; if kubeadm joined this node, the agent is a pod, " +
			"and `kubectl logs` shows its log")
	}
	if excess := len(text) - maxJournal; excess > 0 {
		_, text, _ = bytes.Cut(text[excess:], []byte("\n"))
	}
	return text, nil
}

// filterJournal formats journalctl's JSON as text. It leaves out the info lines of the kubelet and of kube-proxy, which at a high
// verbosity quote pods with their environment. Their other entries end where they begin to quote a workload.
func filterJournal(entries []byte) (text []byte) {
	klogHeader, crash := regexp.MustCompile(`^[IWEF][0-9]{4} `), regexp.MustCompile(`^(?:panic|fatal error|Error|SIG[A-Z]+): `)
	cut := workloadCutter()
	// dropping has the programs whose present entry is left out from here on. Their lines can alternate. The lines that were read
	// may begin in the middle of one of the kubelet's entries.
	dropping := map[string]bool{kubeletChild: true}
	// klogPrograms has those that write upstream's log, unlike systemd or the installer.
	klogPrograms := map[string]bool{"": true}
	for line := range bytes.Lines(entries) {
		var entry struct {
			Message      string `json:"MESSAGE"`
			Program      string `json:"_COMM"`
			Microseconds int64  `json:"__REALTIME_TIMESTAMP,string"`
		}
		if json.Unmarshal(line, &entry) != nil { // the message is binary
			continue
		}
		message, program := entry.Message, entry.Program
		isOwn := program == "nacelle" || program == selfupgrade.ServiceName
		switch { // any other line continues the program's previous entry
		case strings.HasPrefix(message, "{"): // with --logging-format=json, only an info line has a level
			dropping[program], klogPrograms[program] = strings.Contains(message, `"v":`), true
		case klogHeader.MatchString(message):
			dropping[program], klogPrograms[program] = message[0] == 'I' && !isOwn, true
		case crash.MatchString(message):
			dropping[program] = false
		}
		isUpstream := !isOwn && klogPrograms[program]
		if !dropping[program] {
			if isUpstream {
				message, dropping[program] = cut(message)
			}
			at := time.UnixMicro(entry.Microseconds).UTC().Format(time.RFC3339)
			text = fmt.Appendf(text, "%s %s: %s\n", at, program, message)
		}
		if isUpstream { // the journal has no name for a process that has exited, so an entry may go on without one
			dropping[""] = dropping[program]
		}
	}
	return text
}

// workloadCutter returns a function that cuts a line of the kubelet where it begins to quote a workload's command, output or spec.
// Such text can hold any character, so its end can't be found. Only the pod's name is kept from the rest.
func workloadCutter() func(line string) (kept string, wasCut bool) {
	quote := regexp.MustCompile(strings.Join([]string{
		// Fields, as text or JSON. An Event has the output of a probe or a hook.
		`[ "](?:cmd|command|execCommand|args|env|output|message|containerMessage|event|object|annotations|status|apiStatus)(?:=|":)`,
		// The errors of probes, hooks and the container runtime.
		`\b(?:command|command timed out:|exec:) \\*['"]`, `lifecycle hook \(`, `[Pp]robe (?:failed|errored|warning):`, `invalid handler:`,
		// The errors about a pod's environment or manifest.
		`environment variable`, `parse env file`, `parse as pod`, `(?:Invalid|Unsupported) value:`,
		// An object, such as a container or a patch, as Go prints it or as JSON.
		`[\w&]\{`, `\{[A-Z]\w*:`, `\{\\+"`, `[=\s"]\{"`,
	}, "|"))
	podName := regexp.MustCompile(` pod="[a-z0-9.-]+/[a-z0-9.-]+"`)
	return func(line string) (string, bool) {
		found := quote.FindStringIndex(line)
		if found == nil {
			return line, false
		}
		return line[:found[1]] + " " + bugreport.Withheld + podName.FindString(line[found[1]:]), true
	}
}

// output runs a program. Its error includes what the program wrote to stderr.
func output(ctx context.Context, program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	printed, err := exec.CommandContext(ctx, program, args...).Output()
	if exited, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(exited.Stderr))
	}
	return printed, err
}
