// Package release holds the checks of `make release-check`. Each may compile all of Kubernetes
// again, so CI doesn't run them.
package release
