//go:build bench

package benchmarks

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nacelle-k8s/nacelle/test/fulltenant"
)

// TestProfile saves CPU and heap profiles of a cluster under load. It records no figure, because profiling has a cost.
func TestProfile(t *testing.T) {
	p := newBench(t).newPlane(nacelle, chartMemoryLimit)
	var profiling sync.WaitGroup
	p.beforePods = func() { profiling.Go(func() { p.saveProfile("load-cpu", "profile?seconds=15") }) }
	p.fill(100)
	profiling.Wait()
	p.saveProfile("load-heap", "heap?gc=1")
}

// TestProfileOfWrites saves a CPU profile of the updates that TestStartAndAPI times.
func TestProfileOfWrites(t *testing.T) {
	p := newBench(t).startEmpty(nacelle, chartMemoryLimit)
	p.profileRequests("writes-cpu", p.createConfigMaps())
}

// TestProfileOfTheFullTenant saves CPU profiles of lists of custom resources by label, and of the end of a restart.
func TestProfileOfTheFullTenant(t *testing.T) {
	p := newBench(t).startEmpty(nacelle, chartMemoryLimit)
	p.fillTenant(1)
	time.Sleep(discoveryTime)
	routes := collectionPath(fulltenant.Resources()[0])
	p.profileRequests("list-by-label-cpu", func(client, turn int) error {
		return p.download(withAppLabel(routes, client+turn), runtime.ContentTypeJSON, smallestObject)
	})

	p.stop()
	p.start()
	p.await("the API to answer", startPoll, func() error {
		return p.Client.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(p.Context()).Error()
	})
	p.saveProfile("restart-cpu", "profile?seconds=2")
}

// profileRequests has the clients send requests for as long as a CPU profile is being taken.
func (p *plane) profileRequests(name string, request func(client, turn int) error) {
	saved := make(chan struct{})
	go func() {
		defer close(saved)
		p.saveProfile(name, "profile?seconds=10")
	}()
	defer func() { <-saved }()
	for {
		select {
		case <-saved:
			return
		default:
			p.drive(50, request)
		}
	}
}

// saveProfile writes a file for `go tool pprof`.
func (p *plane) saveProfile(name, request string) {
	profile, err := p.Client.RESTClient().Get().RequestURI("/debug/pprof/" + request).DoRaw(p.Context())
	if err == nil {
		err = os.WriteFile(filepath.Join(resultsDir(p.T), name+".pprof"), profile, 0o644)
	}
	if err != nil {
		p.T.Errorf("the profile %s: %v", name, err)
	}
}
