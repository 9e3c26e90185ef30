//go:build bench

package benchmarks

import (
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/test/product"
)

// TestMinors measures the start and the idle memory of the build with each minor version of Kubernetes. The builds take turns.
func TestMinors(t *testing.T) {
	b := newBench(t)
	builds := product.Minors(t)
	starts, memory := map[product.Build]row{}, map[product.Build]row{}
	for _, build := range builds {
		starts[build] = plain("Kubernetes "+build.Version+": first start until a pod exists", "s")
		memory[build] = plain("Kubernetes "+build.Version+": idle memory", "MiB")
	}
	for range runs(t, 5) {
		for _, build := range builds {
			b.Binary = build.Binary
			p := b.newPlane(nacelle, chartMemoryLimit)
			record(t, starts[build], nacelle, p.startUntilPod("first").Seconds())
			p.remove()
		}
	}
	idle := map[*plane]product.Build{}
	for range runs(t, 5) {
		for _, build := range builds {
			b.Binary = build.Binary
			p := b.newPlane(nacelle, chartMemoryLimit)
			p.startUntilUsable()
			p.explore()
			idle[p] = build
		}
	}
	time.Sleep(idleFor)
	for p, build := range idle {
		record(t, memory[build], nacelle, privateMiB(p.processes...))
	}
}
