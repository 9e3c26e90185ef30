package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
)

// output is the form in which a command prints its result.
type output string

func (o *output) declare(set *config.Set) {
	config.Value(set, (*string)(o), "output", "text", "`format`: text or json", config.OneOf("text", "json"))
}

func printResult[T any](cmd *cobra.Command, format output, result T, text string) error {
	if format == "json" {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}
