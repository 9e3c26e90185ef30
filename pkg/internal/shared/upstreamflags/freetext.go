package upstreamflags

import "github.com/nacelle-k8s/nacelle/pkg/internal/base/config"

// TakesNoFreeText reports whether an argument's value is a boolean, a number, a duration, or made of names that upstream defines,
// such as those of admission plugins. Such a value can't be a secret.
func (c *Component) TakesNoFreeText(arg config.Arg) bool {
	flagRule, known := c.flags[arg.Name]
	if !known {
		return false
	}
	value, err := flagRule.parse(arg.Value)
	if err != nil {
		return false
	}
	if flagRule.checkNames != nil {
		return flagRule.checkNames(value) == nil
	}
	_, err = flagRule.parse("any=text") // only the types text, list and pairs accept this
	return err != nil
}

// IsProfilingOff reports whether the API server's flags turn its profiles off.
func IsProfilingOff(apiServer []config.Arg) bool {
	return APIServer.lastValues(apiServer)["profiling"] == "false"
}
