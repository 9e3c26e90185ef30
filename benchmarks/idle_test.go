//go:build bench

package benchmarks

import (
	"testing"
	"time"
)

const (
	idleFor = 3 * time.Minute
	// The window contains one run of each five-minute task, such as etcd's compaction.
	windowFrom, window = 75 * time.Second, 5 * time.Minute
)

// TestIdle measures idle memory, CPU and disk writes. The control planes run side by side, so that conditions are equal.
func TestIdle(t *testing.T) {
	b := newBench(t)
	var planes []*plane
	for range runs(t, 5) {
		for _, s := range subjects {
			planes = append(planes, b.startAndExplore(s))
		}
	}
	began := time.Now()
	time.Sleep(windowFrom)
	cpu, written := map[*plane]time.Duration{}, map[*plane]float64{}
	for _, p := range planes {
		cpu[p], written[p] = cpuTime(p.processes...), writtenKiB(p.processes...)
	}
	time.Sleep(time.Until(began.Add(idleFor)))
	for _, p := range planes {
		record(t, idleMemory, p.subject, privateMiB(p.processes...))
		if p.subject == nacelle {
			record(t, sidecarMemory, nacelle, privateMiB(p.processes[0]))
		}
	}
	time.Sleep(time.Until(began.Add(windowFrom + window)))
	for _, p := range planes {
		record(t, idleCPU, p.subject, milliseconds(cpuTime(p.processes...)-cpu[p])/window.Seconds())
		record(t, idleWrites, p.subject, (writtenKiB(p.processes...)-written[p])/window.Minutes())
	}

	for _, p := range planes {
		p.useDeferredWork()
	}
	time.Sleep(idleFor)
	for _, p := range planes {
		record(t, usedMemory, p.subject, privateMiB(p.processes...))
	}
	planes[0].saveProfile("idle-heap", "heap?gc=1")
	planes[0].saveProfile("idle-cpu", "profile?seconds=50")
}

// startAndExplore starts a control plane, and has kubectl fetch discovery and both versions of OpenAPI.
func (b *bench) startAndExplore(s subject) *plane {
	p := b.newPlane(s, chartMemoryLimit)
	p.startUntilUsable()
	v3, v2 := p.explore()
	record(b.T, firstOpenAPIV3, s, v3)
	record(b.T, firstOpenAPIV2, s, v2)
	return p
}

func (p *plane) startUntilUsable() {
	p.start()
	p.awaitReady(100 * time.Millisecond)
	p.await("the admin's rights", 100*time.Millisecond, func() error { return p.kubectlError("api-resources") })
}

// explore returns how many milliseconds the first `kubectl explain` takes with each version of OpenAPI.
func (p *plane) explore() (v3, v2 float64) {
	v3 = millisecondsOf(func() { p.Kubectl("explain", "deployment") })
	p.Kubectl("explain", "pod")
	return v3, millisecondsOf(func() { p.Kubectl("explain", "pod", "--output=plaintext-openapiv2") })
}

func (p *plane) kubectlError(args ...string) error {
	result := p.TryKubectl(args...)
	return errorUnless(result.ExitCode == 0, "%s", result)
}

// TestDensity measures idle tenants per GiB. It counts all their memory, including the binary and the mapped database.
func TestDensity(t *testing.T) {
	b := newBench(t)
	var planes []*plane
	for range 20 {
		p := b.newPlane(nacelle, chartMemoryLimit)
		p.startUntilPod("first")
		planes = append(planes, p)
	}
	time.Sleep(90 * time.Second)
	var total float64
	for _, p := range planes {
		total += proportionalMiB(p.processes...)
	}
	record(t, density, nacelle, float64(len(planes))/(total/1024))
}
