//go:build lab && long

// Package upgrades takes a tenant with real workers through every minor version of Kubernetes that Nacelle is built with.
// `make upgrades` builds those binaries, and runs it.
package upgrades

import (
	"errors"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/test/apiload"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

// controlPlane is one way to run a tenant. The methods that change it return as soon as they have asked for the change.
type controlPlane interface {
	// api returns the admin's view of the tenant.
	api() *rig.API
	// nacelle runs a command beside a server.
	nacelle(args ...string) lab.Result
	replicas() int

	// runNewBinary takes the first step: the binary of to runs, and still serves the minor version of from.
	runNewBinary(from, to build)
	goBack(to build)
	// raise takes the second step.
	raise(to build)
	// killNewServer kills the first server that the last change starts.
	killNewServer()
	// await waits until every replica is healthy, runs that binary and serves that minor version.
	await(running build, served string)
}

func TestByHelmWithThreeReplicas(t *testing.T) {
	builds := product.Minors(t)
	h := startHosting(t, builds)
	upgradeThroughAll(h.Cluster, installByHelm(h, builds[0], 3), builds)
}

func TestByHelmWithOneReplica(t *testing.T) {
	builds := product.Minors(t)
	h := startHosting(t, builds)
	upgradeThroughAll(h.Cluster, installByHelm(h, builds[0], 1), builds)
}

func TestByTheOperator(t *testing.T) {
	builds := product.Minors(t)
	h := startHosting(t, builds)
	upgradeThroughAll(h.Cluster, installByOperator(h, builds), builds)
}

func TestALoneServer(t *testing.T) {
	builds := product.Minors(t)
	c := rig.New(t)
	upgradeThroughAll(c, startLoneServer(c, builds[0]), builds)
}

// run is one tenant under load.
type run struct {
	*rig.API
	plane   controlPlane
	load    *apiload.Load
	traffic *traffic
}

// upgradeThroughAll joins two workers, and upgrades the tenant and them to each of the builds in turn. machines makes the workers.
func upgradeThroughAll(machines *rig.Cluster, plane controlPlane, builds []build) {
	r := &run{API: plane.api(), plane: plane}
	workers, nat := []string{"worker-a", "worker-b"}, machines.Lab.NAT("nat")
	for _, name := range workers {
		m := machines.Machine(name, lab.Behind(nat))
		m.Run("ln", "-sf", builds[0].Binary, "/usr/bin/nacelle")
		line := plane.nacelle("token", "create")
		r.Must(rig.Printed(line))
		r.Must(rig.Printed(m.Shell(line.Stdout), "is Ready"))
	}
	r.traffic = startTraffic(r.API)
	r.Kubectl("create", "namespace", apiload.Namespace)
	r.load = apiload.Start(r.Context(), r.Config, time.Minute)
	r.T.Cleanup(r.load.Stop)

	for i, to := range builds[1:] {
		from := builds[i]
		r.step("run "+to.Version+", and kill a server", to, from.Minor, func() {
			plane.runNewBinary(from, to)
			plane.killNewServer()
		})
		r.Must(rig.Refused(plane.nacelle("upgrade", "nodes"), "a kubelet must not be newer"))
		r.step("go back to "+from.Version, from, from.Minor, func() { plane.goBack(from) })
		r.step("run "+to.Version+" again", to, from.Minor, func() { plane.runNewBinary(from, to) })
		r.Eventually("the check to pass", func() error { return rig.Printed(plane.nacelle("upgrade", "check")) })
		r.step("serve "+to.Minor+", and kill a server", to, to.Minor, func() {
			plane.raise(to)
			plane.killNewServer()
		})
		r.step("upgrade the workers to "+to.Version, to, to.Minor, func() { r.Must(rig.Printed(plane.nacelle("upgrade", "nodes"))) })
		for _, name := range workers {
			if node := r.Node(name); node.Status.NodeInfo.KubeletVersion != to.Version || node.Spec.Unschedulable {
				r.T.Fatalf("%s has the kubelet %s, and unschedulable is %t",
					name, node.Status.NodeInfo.KubeletVersion, node.Spec.Unschedulable)
			}
		}
	}
}

// step calls change, waits for the result, and checks what clients and pods saw meanwhile.
func (r *run) step(name string, running build, served string, change func()) {
	r.T.Helper()
	began := time.Now()
	change()
	r.plane.await(running, served)
	took := time.Since(began).Round(time.Second)

	before := len(r.load.Written())
	r.Eventually("writes to go on", func() error {
		if len(r.load.Written()) < before+30 {
			return errors.New("too few")
		}
		return nil
	})
	written := r.load.Written()
	r.Eventually("the list of writes", func() error {
		missing, err := apiload.Missing(r.Context(), r.Client, written)
		if len(missing) > 0 {
			r.T.Fatalf("%s: these acknowledged writes are lost: %s", name, missing)
		}
		return err
	})
	fetched := r.traffic.check()
	seen := r.load.Take()
	r.T.Logf("%s: took %s; %s; so far %d writes, and %d requests between pods", name, took, seen, len(written), fetched)
	if r.plane.replicas() > 1 && len(seen.FailedTwice) > 0 {
		r.T.Errorf("%s: requests failed although they were retried: %v", name, errors.Join(seen.FailedTwice...))
	}
}
