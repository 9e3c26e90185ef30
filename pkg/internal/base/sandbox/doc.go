// Package sandbox runs a child process that can open no network connection, and can write only where it is told to. The
// kernel enforces that, so it holds for whatever code and programs the child runs. It needs no privilege, and works in a
// pod under the Pod Security level restricted.
package sandbox
