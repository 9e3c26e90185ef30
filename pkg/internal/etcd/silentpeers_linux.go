package etcd

import (
	"os"
	"strconv"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
	"golang.org/x/sys/unix"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

// DropSilentPeers ends the connections between members on which nothing has
// arrived for etcd's read timeout, so that they are dialled again.
//
// etcd 3.7 means to do that itself, but sets the timeout on a dialer that its
// transport doesn't use. After a partition its streams then wait for TCP to
// retransmit, which takes up to two minutes. It offers no way to reach them but by descriptor.
func DropSilentPeers() { dropSilent(cluster.EtcdPeerPort, rafthttp.ConnReadTimeout) }

func dropSilent(port int, silence time.Duration) {
	descriptors, _ := os.ReadDir("/proc/self/fd")
	for _, descriptor := range descriptors {
		fd, _ := strconv.Atoi(descriptor.Name())
		if !usesPort(fd, port) {
			continue
		}
		// The number may be given to another file at any moment. A copy can't.
		socket, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			continue
		}
		info, err := unix.GetsockoptTCPInfo(socket, unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil && usesPort(socket, port) && time.Duration(min(info.Last_data_recv, info.Last_ack_recv))*time.Millisecond > silence {
			_ = unix.Shutdown(socket, unix.SHUT_RDWR) // fails only if it has ended meanwhile
		}
		_ = unix.Close(socket)
	}
}

// usesPort is false for a listener, which has no peer.
func usesPort(socket, port int) bool {
	remote, err := unix.Getpeername(socket)
	if err != nil {
		return false
	}
	local, _ := unix.Getsockname(socket)
	return portOf(remote) == port || portOf(local) == port
}

func portOf(address unix.Sockaddr) int {
	switch address := address.(type) {
	case *unix.SockaddrInet4:
		return address.Port
	case *unix.SockaddrInet6:
		return address.Port
	}
	return 0
}
