package kubeadmimport

import (
	"maps"
	"slices"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/kubeadm"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

// The flags that an import carries over in some form.
const (
	issuerFlag       = "service-account-issuer"
	encryptionFlag   = "encryption-provider-config"
	serviceRangeFlag = "service-cluster-ip-range"
	podRangeFlag     = "cluster-cidr"
	allocateFlag     = "allocate-node-cidrs"
	emulatedFlag     = "emulated-version"
)

// nodeRangeFlags set whether nodes get pod ranges, and of which size. They must be kept, or the ranges of new nodes
// would not fit with those that existing nodes have.
var nodeRangeFlags = []string{allocateFlag, "node-cidr-mask-size", "node-cidr-mask-size-ipv4", "node-cidr-mask-size-ipv6"}

// convertFlags keeps the flags that the cluster's data depends on, and warns about the others. The warnings have only
// their names, because the values may be secret.
func (c *conversion) convertFlags(from kubeadm.ClusterConfiguration) {
	c.imported.Issuers = from.APIServer.ExtraArgs.All(issuerFlag)
	kept := map[string]string{}
	if from.Networking.PodSubnet == "" { // without a podSubnet, kubeadm doesn't turn the flag on
		kept[allocateFlag] = "false"
	}
	for _, name := range nodeRangeFlags {
		if value := from.ControllerManager.ExtraArgs.Last(name); value != "" {
			kept[name] = value
		}
	}
	c.imported.NodeRangeFlags = kept

	carriedOver := append([]string{issuerFlag, encryptionFlag, serviceRangeFlag, podRangeFlag, emulatedFlag}, nodeRangeFlags...)
	for _, program := range []struct {
		field, flag string
		rules       *upstreamflags.Component
		kubeadm.Component
	}{
		{"apiServer", "apiserver-arg", upstreamflags.APIServer, from.APIServer},
		{"controllerManager", "controller-manager-arg", upstreamflags.ControllerManager, from.ControllerManager},
		{"scheduler", "scheduler-arg", upstreamflags.Scheduler, from.Scheduler},
		{"etcd", "etcd-arg", upstreamflags.Etcd, from.Etcd.Local},
	} {
		args := slices.DeleteFunc(namesOf(program.ExtraArgs), func(name string) bool { return slices.Contains(carriedOver, name) })
		if len(args) > 0 {
			c.warn("these extraArgs are not carried over; the server takes most as --%s: %q", program.flag, args)
		}
		c.checkOutdated(program.field, program.rules, program.ExtraArgs)
		if others := namesOf(slices.Concat(program.ExtraEnvs, program.ExtraVolumes)); len(others) > 0 {
			c.warn("these extraEnvs and extraVolumes of %s are not carried over: %q", program.field, others)
		}
	}
	if len(from.FeatureGates) > 0 {
		c.warn("kubeadm's own featureGates are not carried over, so nodes will join with its defaults: %q",
			slices.Sorted(maps.Keys(from.FeatureGates)))
	}
}

// checkOutdated warns about the flags, feature gates and APIs that the user can't pass on to the server. It has those of the
// binary's Kubernetes, even while it serves an older version.
func (c *conversion) checkOutdated(field string, rules *upstreamflags.Component, args kubeadm.ExtraArgs) {
	known := rules.Names()
	if gone := slices.DeleteFunc(namesOf(args), func(name string) bool { return slices.Contains(known, name) }); len(gone) > 0 {
		c.warn("these extraArgs of %s no longer exist, so the server would refuse them: %q", field, gone)
	}
	for _, arg := range args {
		if arg.Name != "feature-gates" && arg.Name != "runtime-config" { // the error may quote the value, and these hold no secret
			continue
		}
		if err := rules.Check([]config.Arg{{Name: arg.Name, Value: arg.Value}}); err != nil {
			c.warn("the server would refuse the %s of %s: %v", arg.Name, field, err)
		}
	}
}

func namesOf(items []kubeadm.NameValue) (names []string) {
	for _, item := range items {
		names = append(names, item.Name)
	}
	return names
}
