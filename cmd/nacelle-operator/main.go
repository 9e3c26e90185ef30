// Command nacelle-operator runs control planes from NacelleControlPlane objects, and is a Cluster API provider.
package main

import (
	"os"

	"github.com/nacelle-k8s/nacelle/pkg/cli/operator"
)

func main() { os.Exit(operator.Main()) }
