// Package upstreamflags checks the flags that users pass to kube-apiserver, kube-controller-manager, kube-scheduler and
// etcd. The server uses it at startup, and the operator uses it before it deploys a tenant.
//
// Each component has a table with a rule for every flag. A flag is passed on, refused with a reason, or accepted with a
// warning that it is ignored or can do harm. Never refuse a value with which a released version became ready: after an
// upgrade, that server would exit at every start.
//
// The package imports none of the four components, so that the operator can link it. The packages that wrap the
// components use flagstest to check that the tables match upstream's flags.
package upstreamflags

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/pflag"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
)

// Component holds the rules for all flags of one upstream component.
type Component struct {
	// setting is the Nacelle flag that passes arguments to the component, such as "etcd-arg".
	setting string
	flags   map[string]rule
	// absent holds the flags that only other minor versions of Kubernetes have.
	absent map[string]rule
	// checkTogether finds values that are valid on their own but conflict with each other. It may be nil.
	checkTogether func(values) error
	// managed holds the values that this server gives to refused flags, in addition to the fixed values in the table.
	managed []config.Arg
}

// values maps the name of each flag that was given to its last value, in canonical form.
type values map[string]string

// Names returns the sorted names of all flags in the table.
func (c *Component) Names() []string { return slices.Sorted(maps.Keys(c.flags)) }

// Refuses reports whether the flag is refused. A refused flag still accepts the value that Nacelle itself gives it.
func (c *Component) Refuses(name string) bool { return c.flags[name].refusal != "" }

// WithManagedValues returns a copy of the table in which refused flags also accept the given values. They are the values that
// Nacelle sets itself, so a user who repeats one changes nothing.
func (c *Component) WithManagedValues(managed []config.Arg) *Component {
	extended := *c
	extended.managed = slices.Concat(c.managed, managed)
	return &extended
}

// OmitManagedValues returns args without the refused flags that only repeat a value that Nacelle sets itself.
func (c *Component) OmitManagedValues(args []config.Arg) []config.Arg {
	return slices.DeleteFunc(slices.Clone(args), c.isManagedValue)
}

func (c *Component) isManagedValue(arg config.Arg) bool {
	flagRule := c.flags[arg.Name]
	if flagRule.refusal == "" {
		return false
	}
	if flagRule.fixed != "" && flagRule.sameValue(flagRule.fixed, arg.Value) {
		return true
	}
	return slices.ContainsFunc(c.managed, func(managed config.Arg) bool {
		return managed.Name == arg.Name && managed.Value != "" && flagRule.sameValue(managed.Value, arg.Value)
	})
}

func (c *Component) isIgnored(arg config.Arg) bool {
	flagRule := c.flags[arg.Name]
	value, err := flagRule.parse(arg.Value)
	return err == nil && flagRule.whyIgnored(value) != ""
}

// Check returns an error with a line for each argument that the server would refuse. It reads no files.
func (c *Component) Check(args []config.Arg) error { return errors.Join(c.problems(args, true)...) }

// CheckForOtherVersion is like Check, for a server that embeds another version of Kubernetes. It accepts names of flags, feature
// gates, plugins, controllers and APIs that this version doesn't know.
func (c *Component) CheckForOtherVersion(args []config.Arg) error {
	return errors.Join(c.problems(args, false)...)
}

func (c *Component) problems(args []config.Arg, sameVersion bool) (problems []error) {
	args = c.OmitManagedValues(args)
	given := c.lastValues(args)
	for _, arg := range c.mergeLists(args) {
		flagRule, known := c.flags[arg.Name]
		if !known {
			if sameVersion {
				problems = append(problems, c.unknownFlag(arg.Name))
			}
			continue
		}
		value, err := flagRule.parse(arg.Value)
		if err == nil && value != given[arg.Name] && flagRule.refusal == "" {
			continue // a later value replaces this one
		}
		if err := flagRule.validate(arg, given, sameVersion); err != nil {
			problems = append(problems, err)
		}
	}
	if len(problems) == 0 && c.checkTogether != nil {
		if err := c.checkTogether(given); err != nil {
			return []error{err}
		}
	}
	return problems
}

// mergeLists joins the values of each list flag that is given more than once, as upstream does.
func (c *Component) mergeLists(args []config.Arg) (merged []config.Arg) {
	for _, arg := range args {
		earlier := slices.IndexFunc(merged, func(other config.Arg) bool { return other.Name == arg.Name })
		if earlier >= 0 && c.flags[arg.Name].isList {
			merged[earlier].Value += "," + arg.Value
		} else {
			merged = append(merged, arg)
		}
	}
	return merged
}

func (c *Component) unknownFlag(name string) error {
	if flagRule, known := c.absent[name]; known && flagRule.removed != 0 {
		return fmt.Errorf("unknown flag %q; Kubernetes %s removed it", name, flagRule.removed)
	} else if known {
		return fmt.Errorf("unknown flag %q; it needs a Nacelle with Kubernetes %s", name, flagRule.added)
	}
	for _, other := range allComponents() {
		if flagRule, known := other.flags[name]; known && flagRule.refusal == "" {
			return fmt.Errorf("unknown flag %q; it belongs to --%s", name, other.setting)
		}
	}
	return fmt.Errorf("unknown flag %q; check its spelling in the upstream reference", name)
}

func allComponents() []*Component { return []*Component{APIServer, ControllerManager, Scheduler, Etcd} }

// Warnings returns a line for each argument that is allowed, but is ignored or can do harm.
func (c *Component) Warnings(args []config.Arg) (warnings []string) {
	given := c.lastValues(args)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if warning := c.flags[name].warning(given[name], given); warning != "" {
			warnings = append(warnings, c.Warning(name, warning))
		}
	}
	return warnings
}

// lastValues returns the final value of each flag in args. It skips unknown flags and malformed values.
func (c *Component) lastValues(args []config.Arg) values {
	given := values{}
	for _, arg := range c.mergeLists(args) {
		if flagRule, known := c.flags[arg.Name]; known {
			if value, err := flagRule.parse(arg.Value); err == nil {
				given[arg.Name] = value
			}
		}
	}
	return given
}

// Warning formats text as a warning about the named flag.
func (c *Component) Warning(name, text string) string {
	return fmt.Sprintf("--%s %s: %s.", c.setting, name, text)
}

// Apply sets Nacelle's defaults on the component's flags, then checks the user's arguments and sets them too. The error
// has one line for each refused argument.
func (c *Component) Apply(flags *pflag.FlagSet, defaults, args []config.Arg) error {
	if err := config.SetFlags(flags, defaults); err != nil {
		return err
	}
	args = c.WithManagedValues(defaults).OmitManagedValues(args)
	problems := c.problems(args, true)
	if len(problems) == 0 {
		for _, arg := range slices.DeleteFunc(args, c.isIgnored) {
			if err := flags.Set(arg.Name, arg.Value); err != nil {
				problems = append(problems, err)
			}
		}
	}
	for i, problem := range problems {
		problems[i] = fmt.Errorf("--%s: %w", c.setting, problem)
	}
	return errors.Join(problems...)
}
