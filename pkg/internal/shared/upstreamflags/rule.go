package upstreamflags

import (
	"fmt"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// rule says how Nacelle treats one upstream flag. Each entry of a table starts from one of the types in types.go, which
// accepts any well-formed value and passes it on. The methods in rule_builders.go add checks, warnings or a refusal.
type rule struct {
	// parse checks that a value has the flag's type, and returns it in canonical form, such as "true" for "1".
	parse func(string) (string, error)
	// isList is true if a repeated flag adds to the earlier value instead of replacing it.
	isList bool
	// added and removed are the minor versions in which the flag came and went. Each is zero if all supported ones agree.
	added, removed cluster.Minor

	// refusal says why the flag can't be set and what to use instead. It is empty for a flag that can be set.
	refusal string
	// fixed is the value that Nacelle always gives a refused flag, if there is one. Users may set that value.
	fixed string

	// check returns an error for a parsed value that is refused. It may be nil.
	check func(string) error
	// checkNames is like check, but is valid only for the embedded version of upstream, because it looks up names such
	// as those of feature gates. It may be nil.
	checkNames func(string) error
	// warn returns the warning for a parsed value, or "" for a harmless one. It may be nil.
	warn func(string) string
	// ignore returns why a parsed value is not passed to the component, or "" if it is passed. It may be nil.
	ignore func(string) string
	// onlyRangeWarning is true if the flag's only warning is about a value outside the usual range. The reference page
	// covers all such flags in one row, so it need not name this one.
	onlyRangeWarning bool
	// inUse reports whether the component reads this flag, given the other flags. If it doesn't, a value that fails
	// check gets a warning instead of an error. A nil inUse means that the flag is always read.
	inUse func(values) bool
}

// validate returns the reason why the server refuses the argument, or nil if it accepts it.
func (r rule) validate(arg config.Arg, given values, sameVersion bool) error {
	switch {
	case r.refusal != "" && r.fixed != "":
		return fmt.Errorf("%s can't be set to anything but %s: %s", arg.Name, r.fixed, r.refusal)
	case r.refusal != "":
		return fmt.Errorf("%s can't be set: %s", arg.Name, r.refusal)
	}
	value, err := r.parse(arg.Value)
	if err == nil && r.checkNames != nil && sameVersion {
		err = r.checkNames(value)
	}
	if err == nil && r.check != nil && r.isUsed(given) {
		err = r.check(value)
	}
	if err != nil {
		return fmt.Errorf("%s can't be set to %q: %w", arg.Name, arg.Value, err)
	}
	return nil
}

func (r rule) isUsed(given values) bool { return r.inUse == nil || r.inUse(given) }

// whyIgnored returns why a parsed value is not passed to the component, or "" if it is passed.
func (r rule) whyIgnored(value string) string {
	if r.ignore == nil {
		return ""
	}
	return r.ignore(value)
}

// warning returns the warning for a parsed value, or "" for a harmless one.
func (r rule) warning(value string, given values) string {
	if reason := r.whyIgnored(value); reason != "" {
		return "it is ignored, because " + reason
	}
	if r.check != nil && !r.isUsed(given) {
		if err := r.check(value); err != nil {
			return "it is unused with the current flags, and its value will be refused once it is used: " + err.Error()
		}
	}
	if r.warn == nil {
		return ""
	}
	return r.warn(value)
}

// sameValue reports whether two strings parse to the same value, as "1" and "true" do for a boolean.
func (r rule) sameValue(a, b string) bool {
	parsedA, errA := r.parse(a)
	parsedB, errB := r.parse(b)
	return errA == nil && errB == nil && parsedA == parsedB
}
