package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	etcdversion "go.etcd.io/etcd/api/v3/version"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/selfbinary"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

type versions struct {
	Nacelle    string `json:"nacelle"`
	Kubernetes string `json:"kubernetes"`
	Etcd       string `json:"etcd"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

func newVersion() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the versions in this binary", Args: noArgs}
	var format output
	set := config.NewSet(cmd.Flags())
	format.declare(set)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := set.Load(); err != nil {
			return err
		}
		v := versions{version.Nacelle(), version.Kubernetes, "v" + etcdversion.Version, runtime.Version(), selfbinary.Platform}
		return printResult(cmd, format, v, fmt.Sprintf("nacelle %s (Kubernetes %s, etcd %s, %s, %s)\n", v.Nacelle, v.Kubernetes, v.Etcd, v.Go, v.Platform))
	}
	return cmd
}
