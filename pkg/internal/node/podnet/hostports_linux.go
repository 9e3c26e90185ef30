package podnet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/iptables-wrappers/pkg/iptables"
)

// hostPortChains are shared by all containers that have a host port. The portmap plugin creates them, and never removes them.
var hostPortChains = []string{"CNI-HOSTPORT-DNAT", "CNI-HOSTPORT-SETMARK", "CNI-HOSTPORT-MASQ"}

// RemoveHostPortChains removes the portmap plugin's chains in both IP families, unless a container still uses them.
// Such a container may be Podman's or nerdctl's.
func RemoveHostPortChains() error {
	var problems []error
	ctx := context.Background()
	for _, tool := range iptables.NewBestEffort(ctx, iptables.UseInstalledMode) {
		if exists, _ := tool.ChainExists(ctx, iptables.TableNAT, iptables.Chain(hostPortChains[0])); !exists {
			continue
		}
		var saved bytes.Buffer
		err := tool.SaveInto(ctx, iptables.TableNAT, &saved)
		if script := hostPortRemoval(saved.String()); err == nil && script != "" {
			err = tool.Restore(ctx, []byte(script))
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// hostPortRemoval returns the input for iptables-restore that removes the chains from a saved NAT table, or "" if they are in use.
func hostPortRemoval(saved string) string {
	if strings.Contains(saved, "\n-A "+hostPortChains[0]+" ") {
		return ""
	}
	var flush, unlink, remove strings.Builder
	for _, name := range hostPortChains {
		fmt.Fprintf(&flush, ":%s - [0:0]\n", name)
		fmt.Fprintf(&remove, "-X %s\n", name)
		for line := range strings.Lines(saved) {
			if rule, isRule := strings.CutPrefix(line, "-A "); isRule && strings.HasSuffix(rule, " -j "+name+"\n") {
				unlink.WriteString("-D " + rule)
			}
		}
	}
	return "*nat\n" + flush.String() + unlink.String() + remove.String() + "COMMIT\n"
}
