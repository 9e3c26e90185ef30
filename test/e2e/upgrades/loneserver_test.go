//go:build lab && long

package upgrades

import (
	"syscall"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

// loneServer is `nacelle server` on a host of its own.
type loneServer struct {
	*rig.Cluster
	command []string
}

func startLoneServer(c *rig.Cluster, first build) *loneServer {
	c.Binary = first.Binary
	c.StartServer()
	return &loneServer{Cluster: c}
}

func (s *loneServer) api() *rig.API { return s.API }

func (s *loneServer) replicas() int { return 1 }

func (s *loneServer) nacelle(args ...string) lab.Result {
	return s.Server.Try(append([]string{s.Binary}, args...)...)
}

func (s *loneServer) runNewBinary(from, to build) { s.restart(to, "--kubernetes-version", from.Minor) }

func (s *loneServer) goBack(to build) { s.restart(to) }

func (s *loneServer) raise(to build) { s.restart(to, "--kubernetes-version", to.Minor) }

func (s *loneServer) restart(with build, args ...string) {
	s.StopServer()
	s.Binary, s.command = with.Binary, append([]string{with.Binary, "server", "--endpoint", rig.EndpointName}, args...)
	s.Process = s.Server.Start(s.command...)
}

// killNewServer kills the server once it has begun the upgrade, and starts it again as a service manager would.
func (s *loneServer) killNewServer() {
	s.Eventually("the backup before the upgrade", func() error { return rig.Contains(s.Process.Output(), "upgrade") })
	s.Process.Signal(syscall.SIGKILL)
	s.Process.Wait()
	s.Process = s.Server.Start(s.command...)
}

func (s *loneServer) await(running build, served string) {
	s.Eventually("the server", func() error {
		if s.Process.Exited() {
			s.T.Fatalf("the server exited:\n%s", s.Process.Output())
		}
		return wantStatus(s.nacelle("status", "-o", "json"), running, served)
	})
}
