package config

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Arg is one flag for an upstream component.
type Arg struct{ Name, Value string }

func (a Arg) String() string { return a.Name + "=" + a.Value }

// ParseArg reads name=value. Leading dashes are dropped, and a bare name means true.
func ParseArg(text string) (Arg, error) {
	name, value, hasValue := strings.Cut(strings.TrimLeft(text, "-"), "=")
	name = strings.TrimSpace(name)
	if word, _, spaced := strings.Cut(name, " "); name == "" || spaced {
		return Arg{}, fmt.Errorf("want name=value, as in %s=VALUE", strings.TrimSuffix(word, ":"))
	}
	if !hasValue {
		value = "true"
	}
	return Arg{Name: strings.ReplaceAll(name, "_", "-"), Value: strings.TrimSpace(value)}, nil
}

// Args declares a pass-through setting. Its values may hold commas, so a
// variable separates them by newlines.
func Args(s *Set, target *[]Arg, name, component string) {
	s.add(&setting{name: name, kind: "name=value", separator: "\n", store: appendTo(target, ParseArg)},
		"pass a flag to "+component+"; may be repeated")
}

// Reserved lists upstream flags that users may not set.
type Reserved []Reservation

// Reservation gives the reason for some reserved flags.
type Reservation struct {
	Reason   string
	Patterns []string // names, or globs such as "etcd-*"
}

// Reserve makes a Reservation.
func Reserve(reason string, patterns ...string) Reservation { return Reservation{reason, patterns} }

func (r Reserved) reason(name string) string {
	for _, reservation := range r {
		for _, pattern := range reservation.Patterns {
			if matched, _ := path.Match(pattern, name); matched {
				return reservation.Reason
			}
		}
	}
	return ""
}

// Apply sets users' arguments, which came from the named setting, on an
// upstream component's flags. Its error has one line for each that is refused.
func (r Reserved) Apply(flags *pflag.FlagSet, setting string, args []Arg) error {
	var problems []error
	for _, arg := range args {
		if reason := r.reason(arg.Name); reason != "" {
			problems = append(problems, fmt.Errorf("--%s: %s can't be set: %s", setting, arg.Name, reason))
		} else if flags.Lookup(arg.Name) == nil {
			problems = append(problems, fmt.Errorf("--%s: unknown flag %q; check its spelling in the upstream reference", setting, arg.Name))
		} else if err := flags.Set(arg.Name, arg.Value); err != nil {
			problems = append(problems, fmt.Errorf("--%s: %w", setting, err))
		}
	}
	return errors.Join(problems...)
}

// SetFlags sets Nacelle's own arguments on an upstream component's flags.
func SetFlags(flags *pflag.FlagSet, args []Arg) error {
	for _, arg := range args {
		if err := flags.Set(arg.Name, arg.Value); err != nil {
			return err
		}
	}
	return nil
}

// CommandLine renders arguments for a child process.
func CommandLine(args []Arg) []string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = "--" + arg.String()
	}
	return words
}

// Pairs makes arguments from alternating names and values.
func Pairs(namesAndValues ...string) []Arg {
	var args []Arg
	for pair := range slices.Chunk(namesAndValues, 2) {
		args = append(args, Arg{pair[0], pair[1]})
	}
	return args
}

// MarshalText implements encoding.TextMarshaler.
func (a Arg) MarshalText() ([]byte, error) { return []byte(a.String()), nil }
