package upgradecheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

// UpstreamFlag is a flag that the server passes to an upstream component.
type UpstreamFlag struct {
	// Setting is the Nacelle flag that passes it, such as apiserver-arg.
	Setting string `json:"setting"`
	Name    string `json:"name"`
	// Value is set only for flags whose value lists names that a version of Kubernetes may remove.
	Value string `json:"value,omitempty"`
}

var (
	components = map[string]*upstreamflags.Component{
		"apiserver-arg":          upstreamflags.APIServer,
		"controller-manager-arg": upstreamflags.ControllerManager,
		"scheduler-arg":          upstreamflags.Scheduler,
	}
	flagsWithNames = []string{"feature-gates", "runtime-config", "enable-admission-plugins", "disable-admission-plugins", "controllers"}
)

// FlagsToJudge returns the flags for a Report. It leaves out all other values, which the cluster's admin has no need to see.
func FlagsToJudge(apiServer, controllerManager, scheduler []config.Arg) (flags []UpstreamFlag) {
	add := func(setting string, args []config.Arg) {
		for _, arg := range args {
			flag := UpstreamFlag{Setting: setting, Name: arg.Name}
			if slices.Contains(flagsWithNames, arg.Name) {
				flag.Value = arg.Value
			}
			flags = append(flags, flag)
		}
	}
	add("apiserver-arg", apiServer)
	add("controller-manager-arg", controllerManager)
	add("scheduler-arg", scheduler)
	return flags
}

// JudgeFlags checks the flags of a server whose binary doesn't know the next version. That works only if this binary embeds it.
// Otherwise it adds a note.
func (r *Report) JudgeFlags() {
	if len(r.Flags) == 0 {
		return
	}
	if r.Next != cluster.EmbeddedMinor {
		r.Notes = append(r.Notes, fmt.Sprintf("Whether Kubernetes %s removes or locks any of the server's upstream flags "+
			"and feature gates. Run this check with a nacelle of that version.", r.Next))
		return
	}
	bySetting := map[string][]config.Arg{}
	for _, flag := range r.Flags {
		component, arg := components[flag.Setting], config.Arg{Name: flag.Name, Value: flag.Value}
		switch {
		case component == nil:
		case !slices.Contains(component.Names(), flag.Name):
			r.AddFlagProblems(flag.Name, fmt.Errorf("--%s %s no longer exists", flag.Setting, flag.Name))
		case flag.Value != "":
			bySetting[flag.Setting] = append(bySetting[flag.Setting], arg)
			// What is wrong in every version comes from seeing one flag without the others.
			if component.CheckForOtherVersion([]config.Arg{arg}) == nil {
				r.AddFlagProblems(flag.Name, component.Check([]config.Arg{arg}))
			}
		}
	}
	r.AddFlagProblems("feature-gates",
		upstreamflags.CheckGates(bySetting["apiserver-arg"], bySetting["controller-manager-arg"], bySetting["scheduler-arg"]))
}

// AddFlagProblems adds a finding for each line of the error with which the next version refuses a flag. err may be nil.
func (r *Report) AddFlagProblems(flag string, err error) {
	if err == nil {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		r.Findings = append(r.Findings, NewFinding(Flag, flag, "As Kubernetes %s, the server would not start: %s", r.Next, line))
	}
}
