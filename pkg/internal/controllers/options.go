// Package controllers runs the scheduler and the controller-manager as a term,
// which can end and begin again inside the process.
package controllers

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"k8s.io/klog/v2"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	managerconfig "k8s.io/kubernetes/cmd/kube-controller-manager/app/config"
	manageroptions "k8s.io/kubernetes/cmd/kube-controller-manager/app/options"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
	scheduleroptions "k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	schedulervalidation "k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/upstream"
)

// Config is what is known of the controllers before anything starts.
type Config struct {
	Network       cluster.Network
	Run           rundir.Dir
	CertLifetime  time.Duration
	ManagerArgs   []config.Arg
	SchedulerArgs []config.Arg
}

var reserved = config.Reserved{
	upstream.LogFlags,
	config.Reserve("the component runs inside the server, with no port, kubeconfig or election of its own",
		"secure-port", "bind-address", "permit-*", "cert-dir", "tls-*", "http2-*", "disable-http2-serving", "client-ca-file", "requestheader-*",
		"authentication-*", "authorization-*", "kubeconfig", "master", "leader-*", "enable-leader-migration", "write-config-to", "controller-shutdown-timeout"),
	config.Reserve("the process has one set of metrics and profiles; use --apiserver-arg",
		"*profiling", "disabled-metrics", "allow-metric-labels*", "show-hidden-metrics-for-version"),
	config.Reserve("Nacelle manages the certificates and keys",
		"cluster-signing-*-file", "root-ca-file", "service-account-private-key-file", "use-service-account-credentials"),
	config.Reserve("it would make volumes on the server, not on a node", "enable-hostpath-provisioner"),
	config.Reserve("use --pod-cidr and --service-cidr", "cluster-cidr", "service-cluster-ip-range"),
}

// Joining and readiness depend on these.
var requiredControllers = []string{
	names.BootstrapSignerController, names.TokenCleanerController,
	names.CertificateSigningRequestSigningController, names.ServiceAccountController,
}

// Upstream backdates node certificates by 5 minutes, and kubelets renew one
// that is much shorter than this in a tight loop.
const shortestNodeCertificate = 10 * time.Minute

// Requests stay inside the process, where priority and fairness limits them.
var clientRateArgs = config.Pairs("kube-api-qps", "500", "kube-api-burst", "1000")

func defaultManagerArgs(cfg Config) []config.Arg {
	return append(config.Pairs(
		"secure-port", "0",
		"leader-elect", "false",
		"allocate-node-cidrs", "true",
		"cluster-cidr", cfg.Network.Pods.String(),
		"service-cluster-ip-range", cfg.Network.Services.String(),
		"root-ca-file", cfg.Run.Path(rundir.APICAs),
		"cluster-signing-cert-file", cfg.Run.Path(rundir.SigningCA),
		"cluster-signing-key-file", cfg.Run.Path(rundir.SigningCA),
		"cluster-signing-duration", max(cfg.CertLifetime, shortestNodeCertificate).String(),
		// Upstream creates this directory, by default under /usr.
		"flex-volume-plugin-dir", filepath.Join(string(cfg.Run), "flexvolume"),
	), clientRateArgs...)
}

// New sets the flags. It opens nothing.
func New(cfg Config) (*Controllers, error) {
	managerOptions, err := manageroptions.NewKubeControllerManagerOptions()
	if err != nil {
		return nil, err
	}
	managerFlags := upstream.Flatten(managerOptions.Flags(manager.KnownControllers(), manager.ControllersDisabledByDefault(), manager.ControllerAliases()))
	schedulerOptions := scheduleroptions.NewOptions()
	schedulerFlags := upstream.Flatten(*schedulerOptions.Flags)
	if err := errors.Join(
		config.SetFlags(managerFlags, defaultManagerArgs(cfg)),
		reserved.Apply(managerFlags, "controller-manager-arg", cfg.ManagerArgs),
		config.SetFlags(schedulerFlags, clientRateArgs),
		reserved.Apply(schedulerFlags, "scheduler-arg", cfg.SchedulerArgs),
	); err != nil {
		return nil, err
	}
	// The first mention of a controller wins, so the user's "-name" is seen, and refused.
	managerOptions.Generic.Controllers = append(managerOptions.Generic.Controllers, requiredControllers...)
	return &Controllers{
		ManagerGate:      lifecycle.NewGate("controller-manager"),
		SchedulerGate:    lifecycle.NewGate("scheduler"),
		config:           cfg,
		managerOptions:   managerOptions,
		schedulerOptions: schedulerOptions,
	}, nil
}

// Validate checks the flags against each other. Feature gates must have been applied.
func (c *Controllers) Validate() error {
	var problems []error
	if err := c.completeManager(); err != nil {
		problems = append(problems, fmt.Errorf("--controller-manager-arg: %w", err))
	} else {
		problems = append(problems, c.checkNodeRanges())
	}
	if err := c.completeScheduler(); err != nil {
		problems = append(problems, fmt.Errorf("--scheduler-arg: %w", err))
	}
	return errors.Join(problems...)
}

func (c *Controllers) completeManager() error {
	known, disabled, aliases := manager.KnownControllers(), manager.ControllersDisabledByDefault(), manager.ControllerAliases()
	if err := c.managerOptions.Validate(known, disabled, aliases); err != nil {
		return err
	}
	completed := &managerconfig.Config{}
	if err := c.managerOptions.ApplyTo(completed, known, disabled, aliases); err != nil {
		return err
	}
	c.manager = completed.ComponentConfig
	descriptors := manager.NewControllerDescriptors()
	for _, name := range requiredControllers {
		if !(manager.ControllerContext{ComponentConfig: c.manager}).IsControllerEnabled(descriptors[name]) {
			return fmt.Errorf("%s can't be switched off: joining depends on it", name)
		}
	}
	return nil
}

// checkNodeRanges finds now what the IPAM controller would fail on in every term.
func (c *Controllers) checkNodeRanges() error {
	if !c.manager.KubeCloudShared.AllocateNodeCIDRs {
		return nil
	}
	ipam := c.manager.NodeIPAMController
	for _, pods := range c.config.Network.Pods {
		perNode := int(cmp.Or(ipam.NodeCIDRMaskSize, ipam.NodeCIDRMaskSizeIPv4, 24))
		widest := 1
		if pods.Addr().Is6() {
			perNode = int(cmp.Or(ipam.NodeCIDRMaskSize, ipam.NodeCIDRMaskSizeIPv6, 64))
			widest = perNode - 16
		}
		if pods.Bits() > perNode || pods.Bits() < widest {
			return fmt.Errorf("--pod-cidr %s can't be cut into a /%d for each node; use a range from /%d to /%d", pods, perNode, widest, perNode)
		}
	}
	return nil
}

func (c *Controllers) completeScheduler() (err error) {
	opts := c.schedulerOptions
	if opts.ConfigFile == "" {
		opts.ComponentConfig, err = latest.Default()
	} else {
		opts.ComponentConfig, err = scheduleroptions.LoadConfigFromFile(klog.Background(), opts.ConfigFile)
	}
	if err != nil {
		return err
	}
	if opts.ConfigFile == "" { // as upstream: a file outranks the flags
		opts.ApplyDeprecated()
		// It starts that many goroutines several times for each pod. A lone one runs next, and others queue behind the API's requests.
		opts.ComponentConfig.Parallelism = min(opts.ComponentConfig.Parallelism, int32(max(1, runtime.GOMAXPROCS(0)/2)))
	}
	if err := schedulervalidation.ValidateKubeSchedulerConfiguration(opts.ComponentConfig); err != nil {
		return err
	}
	return nil
}
