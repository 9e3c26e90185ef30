package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func describeKind(page *strings.Builder, kind string, root schema) {
	fmt.Fprintf(page, "\n## %s\n\n%s\n", kind, root.Description)
	for _, half := range []string{"spec", "status"} {
		if fields, found := root.Properties[half]; found {
			fmt.Fprintf(page, "\n| Field of `%s` | Type | Meaning |\n|---|---|---|\n", half)
			describeFields(page, "", fields)
		}
	}
}

func describeFields(page *strings.Builder, prefix string, parent schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, path := parent.Properties[name], prefix+name
		shown := "`" + path + "`"
		if slices.Contains(parent.Required, name) {
			shown = "**" + shown + "**"
		}
		meaning := strings.Join(strings.Fields(field.Description), " ")
		if field.Default != nil {
			meaning += fmt.Sprintf(" The default is `%s`.", strings.Trim(string(field.Default.Raw), `"`))
		}
		fmt.Fprintf(page, "| %s | %s | %s |\n", shown, typeOf(field), meaning)
		switch {
		case slices.Contains(borrowed, name), path == "template.spec":
		case field.Items != nil:
			describeFields(page, path+"[].", *field.Items.Schema)
		default:
			describeFields(page, path+".", field)
		}
	}
}

func typeOf(s schema) string {
	switch {
	case len(s.Enum) > 0:
		var choices []string
		for _, choice := range s.Enum {
			choices = append(choices, "`"+strings.Trim(string(choice.Raw), `"`)+"`")
		}
		return strings.Join(choices, ", ")
	case s.Items != nil:
		return "list of " + typeOf(*s.Items.Schema) + "s"
	case s.AdditionalProperties != nil:
		return "map"
	case s.Format == "date-time":
		return "time"
	}
	return cmp.Or(s.Type, "any")
}
