// Package config lets a command declare each setting once, and reads it from a flag, a NACELLE_* environment variable
// or a YAML file, in that order of precedence. The commands of both binaries use it.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Set holds the settings of one command.
type Set struct {
	flags             *pflag.FlagSet
	settings          []*setting
	file, defaultFile string
	otherCommandKeys  map[string]bool
	getenv            func(string) string
	ownShorthands     map[string]string
}

// setting is one declared setting. It implements pflag.Value, but only collects the flag's text. Parsing waits until
// Load, so that all invalid values can be reported together.
type setting struct {
	name, kind, defaultValue string
	separator                string // between the items of a list; empty for a single value
	fromFlag                 []string
	store                    func(string) error
}

func (s *setting) String() string { return s.defaultValue }
func (s *setting) Type() string   { return s.kind }
func (s *setting) Set(text string) error {
	s.fromFlag = append(s.fromFlag, text)
	return nil
}

var shorthands = map[string]string{"output": "o", "verbosity": "v"}

// NewSet returns an empty Set. Each setting that is declared on it is also added to flags.
func NewSet(flags *pflag.FlagSet) *Set {
	return &Set{flags: flags, otherCommandKeys: map[string]bool{}, getenv: os.Getenv}
}

// WithFile adds the --config flag, which names the YAML file. If the user names none, Load reads defaultFile if it
// exists.
func (s *Set) WithFile(defaultFile string) *Set {
	s.defaultFile = defaultFile
	s.flags.StringVar(&s.file, "config", "", "YAML `file` of settings, whose keys are the flags' names in camelCase")
	return s
}

// WithShorthands gives one-letter flags, by name, to settings that are declared afterwards. Other commands don't get them.
func (s *Set) WithShorthands(letters map[string]string) { s.ownShorthands = letters }

// ShareFileWith makes Load skip the other command's keys instead of refusing them, so that both commands can read one
// file.
func (s *Set) ShareFileWith(other *Set) {
	for _, setting := range other.settings {
		s.otherCommandKeys[Key(setting.name)] = true
	}
}

func (s *Set) add(setting *setting, usage string) *pflag.Flag {
	s.settings = append(s.settings, setting)
	return s.flags.VarPF(setting, setting.name, cmp.Or(s.ownShorthands[setting.name], shorthands[setting.name]), usage)
}

// Value declares a setting with a single value. If the user gives none and defaultValue is empty, target is left
// unchanged.
func Value[T any](s *Set, target *T, name, defaultValue, usage string, parse func(string) (T, error)) {
	s.add(&setting{name: name, kind: "value", defaultValue: defaultValue, store: func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}, usage)
}

// List declares a setting that may be repeated or separated by commas.
func List[T any](s *Set, target *[]T, name, usage string, parse func(string) (T, error)) {
	s.add(&setting{name: name, kind: "list", separator: ",", store: appendTo(target, parse)}, usage)
}

// Bool declares a boolean setting.
func Bool(s *Set, target *bool, name string, defaultValue bool, usage string) {
	store := func(text string) (err error) {
		*target, err = parseBool(text)
		return err
	}
	flag := s.add(&setting{name: name, kind: "bool", defaultValue: strconv.FormatBool(defaultValue), store: store}, usage)
	flag.NoOptDefVal = "true"
	if !defaultValue {
		flag.DefValue = "" // keeps "(default false)" out of the help
	}
}

// OptionalBool declares a boolean setting without a default. If the user gives no value, target is left unchanged.
func OptionalBool(s *Set, target **bool, name, usage string) {
	store := func(text string) error {
		value, err := parseBool(text)
		*target = &value
		return err
	}
	s.add(&setting{name: name, kind: "bool", store: store}, usage).NoOptDefVal = "true"
}

func appendTo[T any](target *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		item, err := parse(text)
		if err == nil {
			*target = append(*target, item)
		}
		return err
	}
}

// LoadFile calls declare to declare settings, and loads them from the file at path. It ignores environment variables.
func LoadFile(path string, declare func(*Set)) error {
	set := NewSet(pflag.NewFlagSet("", pflag.ContinueOnError)).WithFile("")
	set.file, set.getenv = path, func(string) string { return "" }
	declare(set)
	return set.Load()
}

// rawValue is one unparsed value of a setting. origin says where the user wrote it, for error messages.
type rawValue struct{ text, origin string }

// Load parses every setting and stores it in its target. The error has one line for each invalid value.
func (s *Set) Load() error {
	fromFile, problems := s.readFile()
	for _, setting := range s.settings {
		for _, value := range setting.split(setting.choose(fromFile[setting.name], s.getenv)) {
			if err := setting.store(value.text); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", value.origin, err))
			}
		}
	}
	return errors.Join(problems...)
}

// choose returns the values from the source with the highest precedence: the flag, then the variable, then the file.
func (s *setting) choose(fromFile []rawValue, getenv func(string) string) []rawValue {
	if len(s.fromFlag) > 0 {
		var values []rawValue
		for _, text := range s.fromFlag {
			values = append(values, rawValue{text, "--" + s.name})
		}
		return values
	}
	if text := getenv(Variable(s.name)); text != "" {
		return []rawValue{{text, Variable(s.name)}}
	}
	return fromFile
}

// split returns the values to parse. For a list, these are its non-blank items. For a single value, it is the last one
// given, or the default if that is blank or missing.
func (s *setting) split(values []rawValue) []rawValue {
	if s.separator == "" {
		n := len(values)
		if n > 0 && strings.TrimSpace(values[n-1].text) != "" {
			return []rawValue{{strings.TrimSpace(values[n-1].text), values[n-1].origin}}
		}
		if s.defaultValue == "" {
			return nil
		}
		return []rawValue{{s.defaultValue, "the default of --" + s.name}}
	}
	var items []rawValue
	for _, value := range values {
		for text := range strings.SplitSeq(value.text, s.separator) {
			text = strings.TrimSpace(text)
			if text != "" {
				items = append(items, rawValue{text, value.origin})
			}
		}
	}
	return items
}

// Variable returns the environment variable for a flag name: service-cidr becomes NACELLE_SERVICE_CIDR.
func Variable(name string) string {
	return "NACELLE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// Key returns the YAML key for a flag name: service-cidr becomes serviceCIDR.
func Key(name string) string {
	words := strings.Split(name, "-")
	for i := 1; i < len(words); i++ {
		switch word := words[i]; word {
		case "ca", "cidr", "dns", "ip", "ttl", "url":
			words[i] = strings.ToUpper(word)
		default:
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}
