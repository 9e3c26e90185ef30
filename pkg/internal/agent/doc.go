// Package agent is what runs on a worker: the tunnel, the API forwarder and the
// pod network, with kube-proxy and the kubelet as child processes.
package agent
