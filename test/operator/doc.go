// Package operator tests the operator's binary against servers on loopback. They have no nodes, so a
// Hosted control plane's pods stay pending here; test/e2e/operator runs them.
package operator
