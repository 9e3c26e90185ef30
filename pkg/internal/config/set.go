// Package config declares each setting once, and reads it from a flag, a
// NACELLE_* variable or a YAML file, in that order of precedence.
package config

import (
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
	foreign           map[string]bool
	getenv            func(string) string
}

// setting collects text and parses nothing until Load, so that every invalid
// value can be reported at once.
type setting struct {
	name, kind, fallback string
	separator            string // between the items of a list; empty for a single value
	fromFlag             []string
	store                func(string) error
}

func (s *setting) String() string { return s.fallback }
func (s *setting) Type() string   { return s.kind }
func (s *setting) Set(text string) error {
	s.fromFlag = append(s.fromFlag, text)
	return nil
}

var shorthands = map[string]string{"output": "o", "verbosity": "v"}

// NewSet declares settings on flags.
func NewSet(flags *pflag.FlagSet) *Set {
	return &Set{flags: flags, foreign: map[string]bool{}, getenv: os.Getenv}
}

// WithFile adds --config, which names the YAML file. Without it, defaultFile is read if it exists.
func (s *Set) WithFile(defaultFile string) *Set {
	s.defaultFile = defaultFile
	s.flags.StringVar(&s.file, "config", "", "YAML `file` of settings, whose keys are the flags' names in camelCase")
	return s
}

// ShareFileWith lets the file also hold the keys of another command.
func (s *Set) ShareFileWith(other *Set) {
	for _, setting := range other.settings {
		s.foreign[Key(setting.name)] = true
	}
}

func (s *Set) add(setting *setting, usage string) *pflag.Flag {
	s.settings = append(s.settings, setting)
	return s.flags.VarPF(setting, setting.name, shorthands[setting.name], usage)
}

// Value declares a setting with one value. An empty fallback leaves target alone.
func Value[T any](s *Set, target *T, name, fallback, usage string, parse func(string) (T, error)) {
	s.add(&setting{name: name, kind: "value", fallback: fallback, store: func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}, usage)
}

// List declares a setting that may be repeated or separated by commas.
func List[T any](s *Set, target *[]T, name, usage string, parse func(string) (T, error)) {
	s.add(&setting{name: name, kind: "list", separator: ",", store: appendTo(target, parse)}, usage)
}

// Bool declares a switch.
func Bool(s *Set, target *bool, name string, fallback bool, usage string) {
	flag := s.add(&setting{name: name, kind: "bool", fallback: strconv.FormatBool(fallback), store: func(text string) (err error) {
		*target, err = parseBool(text)
		return err
	}}, usage)
	flag.NoOptDefVal = "true"
	if !fallback {
		flag.DefValue = "" // keeps "(default false)" out of the help
	}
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

// LoadFile stores the settings that declare names from one file alone, whatever the environment says.
func LoadFile(path string, declare func(*Set)) error {
	set := NewSet(pflag.NewFlagSet("", pflag.ContinueOnError)).WithFile("")
	set.file, set.getenv = path, func(string) string { return "" }
	declare(set)
	return set.Load()
}

// given is one piece of text for a setting, and where the user wrote it.
type given struct{ text, origin string }

// Load stores every setting. Its error has one line for each invalid one.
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

func (s *setting) choose(fromFile []given, getenv func(string) string) []given {
	if len(s.fromFlag) > 0 {
		var values []given
		for _, text := range s.fromFlag {
			values = append(values, given{text, "--" + s.name})
		}
		return values
	}
	if text := getenv(Variable(s.name)); text != "" {
		return []given{{text, Variable(s.name)}}
	}
	return fromFile
}

// split cuts lists into items and drops blanks. A blank single value means the default.
func (s *setting) split(values []given) []given {
	if s.separator == "" {
		if n := len(values); n > 0 && strings.TrimSpace(values[n-1].text) != "" {
			return []given{{strings.TrimSpace(values[n-1].text), values[n-1].origin}}
		}
		if s.fallback == "" {
			return nil
		}
		return []given{{s.fallback, "the default of --" + s.name}}
	}
	var items []given
	for _, value := range values {
		for text := range strings.SplitSeq(value.text, s.separator) {
			if text = strings.TrimSpace(text); text != "" {
				items = append(items, given{text, value.origin})
			}
		}
	}
	return items
}

// Variable returns the environment variable of the flag name.
func Variable(name string) string {
	return "NACELLE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// Key returns the YAML key of the flag name: service-cidr is serviceCIDR.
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
