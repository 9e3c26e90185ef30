//go:build !linux

package etcd

// DropSilentPeers has nothing to do here, since replicas run only in pods.
func DropSilentPeers() {}
