// Package robustness puts real servers through faults of process, network, disk and memory, in the lab.
// `make robustness` runs 200 faults, and `make e2e` one of each kind and the other tests.
package robustness
