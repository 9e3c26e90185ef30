package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"k8s.io/client-go/transport"
	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register" // for --logging-format=json
	proxy "k8s.io/kubernetes/cmd/kube-proxy/app"
	kubelet "k8s.io/kubernetes/cmd/kubelet/app"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/selfbinary"
)

// Both exit the process when they see fit, so each gets one of its own. A
// child knows what it is by the name that it was started under.
const (
	kubeletChild   = "nacelle-kubelet"
	kubeProxyChild = "nacelle-proxy"
)

// RunChild runs the kubelet or kube-proxy, if the agent started this process as one of them.
func RunChild() (exitCode int, isChild bool) {
	name := os.Args[0]
	if name != kubeletChild && name != kubeProxyChild {
		return 0, false
	}
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // top would show "exe"
	if name == kubeletChild {
		return cli.Run(kubelet.NewKubeletCommand(context.Background())), true
	}
	transport.CertCallbackRefreshDuration = certificateCheckPeriod // a short certificate ends within the default
	return cli.Run(proxy.NewProxyCommand()), true
}

func childCommand(ctx context.Context, name string, args []config.Arg) (*exec.Cmd, error) {
	self, err := selfbinary.Path()
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, self, config.CommandLine(args)...)
	child.Args[0] = name
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.WaitDelay = 5 * time.Second
	// In its own group, it hears of Ctrl-C from the agent alone.
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return child, nil
}

// runChild returns when the child has exited. Until then it polls isWorking, and calls working on its first yes.
func runChild(ctx context.Context, name string, args []config.Arg, isWorking func(context.Context) bool, working func()) error {
	child, err := childCommand(ctx, name, args)
	if err != nil {
		return err
	}
	child.Stdout, child.Stderr = os.Stderr, os.Stderr
	// Pdeathsig follows the thread that started the child, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := child.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- child.Wait() }()
	for poll := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-exited:
			return fmt.Errorf("%s ended: %s", name, child.ProcessState)
		case <-poll:
			if isWorking(ctx) {
				working()
				poll = nil
			}
		}
	}
}
