package cli

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// These tests generate two pages of the manual. They run on Linux only, since only there do the workers' commands have their flags.

const (
	generatedNote = "<!-- Written by `make generate` from the commands' help. -->\n\n"

	commandsIntroduction = "# Commands\n\n" + generatedNote +
		"This page says what each command does. [Settings](settings.md) lists their flags.\n\n"

	settingsIntroduction = "# Settings\n\n" + generatedNote +
		"You can give each setting as a flag, as an environment variable, or as a key in the file that `--config` names.\n" +
		"[Configuration](configuration.md) explains which wins, and the file's format.\n" +
		"[Commands](commands.md) says what each command does.\n"
)

var inTableCell = strings.NewReplacer("|", `\|`, "<", "&lt;", "\n", " ")

// newRootAsMainDoes returns the command tree without the global flags that upstream's packages register.
func newRootAsMainDoes() *cobra.Command {
	pflag.CommandLine = pflag.NewFlagSet("nacelle", pflag.ContinueOnError)
	return newRoot()
}

// documentedCommands returns the commands below parent in the order of the help, without the scripts that cobra adds for each shell.
func documentedCommands(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Hidden {
			continue
		}
		commands = append(commands, cmd)
		if cmd.Name() != "completion" {
			commands = append(commands, documentedCommands(cmd)...)
		}
	}
	return commands
}

func anchorOf(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func TestCommandsReference(t *testing.T) {
	var index, sections strings.Builder
	index.WriteString("| Command | What it does |\n|---|---|\n")
	for _, cmd := range documentedCommands(newRootAsMainDoes()) {
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), anchorOf(cmd), inTableCell.Replace(cmd.Short))

		description := cmd.Long
		if description == "" {
			description = cmd.Short + "."
		}
		fmt.Fprintf(&sections, "\n## %s\n\n%s\n", cmd.CommandPath(), strings.TrimSpace(description))
		if cmd.HasSubCommands() && !cmd.HasAvailableLocalFlags() {
			continue
		}
		fmt.Fprintf(&sections, "\nUsage: `%s`", cmd.UseLine())
		if cmd.HasAvailableLocalFlags() {
			fmt.Fprintf(&sections, " ([settings](settings.md#%s))", anchorOf(cmd))
		}
		sections.WriteString("\n")
		if cmd.HasExample() {
			unindented := strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")
			fmt.Fprintf(&sections, "\n```sh%s\n```\n", unindented)
		}
	}
	want.Generated(t, "../../docs/reference/commands.md", commandsIntroduction+index.String()+sections.String())
}

func TestSettingsReference(t *testing.T) {
	var page strings.Builder
	page.WriteString(settingsIntroduction)

	// The server comes first, because most other commands share some of its settings.
	root := newRootAsMainDoes()
	server, _, err := root.Find([]string{"server"})
	want.NoError(t, err)
	firstUse := map[string]*cobra.Command{}
	writeSettings(&page, server, firstUse)
	for _, cmd := range documentedCommands(root) {
		if cmd != server && cmd.HasAvailableLocalFlags() {
			writeSettings(&page, cmd, firstUse)
		}
	}

	// The operator is a binary of its own, which this package must not link.
	help, err := exec.CommandContext(t.Context(), product.Operator(t), "--help").Output()
	want.NoError(t, err)
	page.WriteString("\n## nacelle-operator\n\nIts [chart](chart-values.md#the-nacelle-operator-chart) sets these for you.\n")
	fmt.Fprintf(&page, "\n```text\n%s```\n", help)
	want.Generated(t, "../../docs/reference/settings.md", page.String())
}

// writeSettings writes the section of one command. firstUse maps each table row to the command that has it first.
// Later commands refer to that one, and don't repeat the row.
func writeSettings(page *strings.Builder, cmd *cobra.Command, firstUse map[string]*cobra.Command) {
	var rows strings.Builder
	var repeated []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		row := settingRow(flag)
		if first, seen := firstUse[row]; seen {
			repeated = append(repeated, fmt.Sprintf("[`--%s`](#%s)", flag.Name, anchorOf(first)))
			return
		}
		firstUse[row] = cmd
		rows.WriteString(row)
	})
	fmt.Fprintf(page, "\n## %s\n", cmd.CommandPath())
	if rows.Len() > 0 {
		fmt.Fprintf(page, "\n| Flag | Variable and key | Default | Description |\n|---|---|---|---|\n%s", rows.String())
	}
	if len(repeated) > 0 {
		fmt.Fprintf(page, "\nAs described above: %s.\n", strings.Join(repeated, ", "))
	}
}

func settingRow(flag *pflag.Flag) string {
	_, usage := pflag.UnquoteUsage(flag)
	names := "`--" + flag.Name + "`"
	if flag.Shorthand != "" {
		names += ", `-" + flag.Shorthand + "`"
	}
	otherForms := ""
	if flag.Name != "config" && flag.Value.Type() != "func" { // those are only flags
		otherForms = "`" + config.Variable(flag.Name) + "`<br>`" + config.Key(flag.Name) + "`"
	}
	fallback := ""
	switch flag.DefValue {
	case "":
	case string(datadir.Default()): // depends on who runs the test
		fallback = "`~/.local/share/nacelle`, or `/var/lib/nacelle` for root"
	default:
		fallback = "`" + flag.DefValue + "`"
	}
	return fmt.Sprintf("| %s | %s | %s | %s |\n", names, otherForms, fallback, inTableCell.Replace(usage))
}
