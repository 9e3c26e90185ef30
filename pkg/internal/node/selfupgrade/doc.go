// Package selfupgrade replaces a worker's binary with the server's. `nacelle upgrade` uses its download, and the agent uses
// a Follower to carry out the orders that package nodeupgrade defines.
//
// The agent doesn't install a binary itself, because nothing would be left to go back if the new one didn't start. It leaves
// that to a systemd service of its own, which runs a copy of the former binary, and starts again after a reboot.
package selfupgrade
