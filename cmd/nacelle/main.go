// Command nacelle is a Kubernetes control plane in one process, and its workers' agent.
package main

import (
	"os"

	"github.com/nacelle-k8s/nacelle/pkg/cli"
)

func main() { os.Exit(cli.Main()) }
