// Package fleet tests `nacelle fleet` against a server on loopback, into which the tests write the statuses that the
// operator would. test/e2e/fleetpage tests its page in a browser.
package fleet
