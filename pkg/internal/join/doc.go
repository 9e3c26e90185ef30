// Package join makes a machine a worker, upgrades it, and undoes both.
package join
