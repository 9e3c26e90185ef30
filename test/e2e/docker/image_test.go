//go:build lab

package docker

import (
	"net/netip"
	"runtime"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

func TestImageKeepsAClusterThatAWorkerJoins(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	e := newEngine(t, c)
	e.docker("build", "--platform=linux/"+runtime.GOARCH, "--target=prebuilt", "--tag=nacelle", e.checkout)

	e.Must(rig.Contains(e.docker("run", "--rm", "--entrypoint=nacelle-operator", "nacelle", "--version"), "nacelle-operator version"))

	e.docker("run", "--detach", "--name=first", "--publish=6443:6443", "nacelle")
	e.awaitHealthy("first")
	e.useKubeconfig(e.docker("exec", "first", "nacelle", "kubeconfig"))
	e.Kubectl("create", "configmap", "kept", "--from-literal=by=the first container")
	e.Must(rig.Contains(e.docker("exec", "first", "nacelle", "kubectl", "get", "configmaps"), "kept"))
	e.Must(rig.Printed(e.Try("docker", "logs", "first"), "There are no nodes", "nacelle token create"))
	// The image has no files of time zones, and the API refuses a zone that it can't load.
	e.Kubectl("create", "cronjob", "nightly", "--image=none", "--schedule=0 0 30 2 *")
	e.Kubectl("patch", "cronjob", "nightly", `--patch={"spec": {"timeZone": "Europe/Berlin"}}`)
	pid := e.docker("inspect", "--format={{.State.Pid}}", "first")
	e.Must(rig.Contains(string(e.ReadFile("/proc/"+pid+"/status")), "Uid:\t65532\t65532", "Gid:\t65532\t65532"))
	volume := e.docker("inspect", "--format={{(index .Mounts 0).Name}}", "first")
	e.stopCleanly("first")
	e.docker("rm", "first")

	const published = 16443
	e.AddHostsEntry(rig.EndpointName, e.IP)
	e.docker("run", "--detach", "--name=second", "--publish=16443:6443", "--volume="+volume+":/var/lib/nacelle",
		"--read-only", "--cap-drop=ALL", "nacelle", "server", "--endpoint="+rig.EndpointName+":16443")

	client := images.Agnhost(t)
	c.Images, c.EndpointIP = append(c.Images, client), e.IP
	office := c.Lab.NAT("office")
	office.AllowOnly(netip.AddrPortFrom(e.IP, published))
	m := c.Machine("worker", lab.Behind(office))

	e.awaitHealthy("second")
	// The first container's credentials still work, at the new port.
	kept := e.Kubectl("--server=https://"+rig.EndpointName+":16443", "get", "configmap", "kept", "--output=jsonpath={.data.by}")
	e.Must(rig.Contains(kept, "the first container"))
	e.useKubeconfig(e.docker("exec", "second", "nacelle", "kubeconfig"))

	line := e.docker("exec", "second", "nacelle", "token", "create")
	if !strings.HasPrefix(line, "nacelle join "+rig.EndpointName+":16443 ") {
		t.Fatalf("the join command lacks the published port: %s", line)
	}
	e.Must(rig.Printed(m.Shell(line), "is Ready"))
	e.RunPods(rig.WebPod("web", m.NodeName), rig.APIClientPod("client", m.NodeName, client.Name))
	e.AwaitLogsAndExec("web")
	e.AwaitAPIFromPod("client", "kubernetes.default")
	e.stopCleanly("second")
}

// TestPrebuiltImageForAnotherArchitecture tests the Docker half of `make image ARCH=arm64`. It uses a dummy binary,
// because a real one would need a full build.
func TestPrebuiltImageForAnotherArchitecture(t *testing.T) {
	t.Parallel()
	e := newEngine(t, rig.New(t))
	e.Run("rm", e.checkout+"/bin/nacelle")
	e.WriteFile(e.checkout+"/bin/linux-arm64/nacelle", []byte("for arm64"), 0o755)
	for _, builder := range []string{"DOCKER_BUILDKIT=0", "DOCKER_BUILDKIT=1"} {
		e.Run("env", builder, "docker", "build", "--platform=linux/arm64", "--target=prebuilt",
			"--build-arg=BIN_DIR=bin/linux-arm64", "--tag=nacelle", e.checkout)
		if arch := e.docker("inspect", "--format={{.Architecture}}", "nacelle"); arch != "arm64" {
			t.Errorf("with %s the image is for %s, want arm64", builder, arch)
		}
		e.Must(rig.Printed(e.Shell("docker export $(docker create nacelle) | tar -xO usr/local/bin/nacelle"), "for arm64"))
	}
}
