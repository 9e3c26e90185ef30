// Package server holds black-box tests of the real binary. They need neither root nor a worker.
package server
