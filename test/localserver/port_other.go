//go:build !linux

package localserver

import "io"

// holdPort does nothing: only Linux lets the server listen on a port that another socket is bound to.
func holdPort(string) io.Closer { return nil }
