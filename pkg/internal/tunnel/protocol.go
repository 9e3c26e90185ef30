// Package tunnel lets the API server reach nodes, pods and Services over
// connections that agents dial to the API's own port.
//
// An agent upgrades an authenticated HTTP request to a yamux session. Only the
// server opens streams. Each starts with a line that holds the host and port to
// dial; the agent answers with an empty line, or with a line that says why it couldn't.
package tunnel

import (
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	tunnelProtocol  = "nacelle-tunnel/1"
	forwardProtocol = "nacelle-forward/1"
	versionHeader   = "Nacelle-Version"

	maxLineLength = 1024
	// streamWindow is the most that either side holds for a stream whose reader has stalled.
	streamWindow = 1 << 20
	dialTimeout  = 10 * time.Second
)

func sessionConfig(keepAlive, timeout time.Duration) *yamux.Config {
	config := yamux.DefaultConfig()
	config.MaxStreamWindowSize = streamWindow
	config.KeepAliveInterval = keepAlive
	config.ConnectionWriteTimeout = timeout
	config.LogOutput = io.Discard // each side logs the end of a session itself
	return config
}

func writeLine(conn io.Writer, line string) error {
	line = strings.ReplaceAll(line, "\n", " ")
	_, err := io.WriteString(conn, line[:min(len(line), maxLineLength-1)]+"\n")
	return err
}

// readLine takes a byte at a time, so that it leaves what follows in the stream.
func readLine(conn io.Reader) (string, error) {
	line := make([]byte, maxLineLength)
	for i := range line {
		if _, err := io.ReadFull(conn, line[i:i+1]); err != nil {
			return "", err
		}
		if line[i] == '\n' {
			return string(line[:i]), nil
		}
	}
	return "", errors.New("the line is too long")
}

// relay answers a request for a connection, and carries it.
func relay(from net.Conn, dial func() (net.Conn, error)) {
	to, err := dial()
	if err != nil {
		_ = writeLine(from, err.Error())
		return
	}
	defer to.Close()
	if writeLine(from, "") == nil {
		Splice(from, to)
	}
}

// Splice copies both ways until either side ends, and closes both. Everything
// that is carried is HTTP or TLS, which never half-close.
func Splice(a, b net.Conn) {
	closeBoth := sync.OnceFunc(func() {
		_ = a.Close()
		_ = b.Close()
	})
	go func() {
		_, _ = io.Copy(a, b)
		closeBoth()
	}()
	_, _ = io.Copy(b, a)
	closeBoth()
}

// stream closes like a TCP connection. A yamux stream only half-closes, and
// would keep its reader and its unread data until the peer closes too.
type stream struct{ *yamux.Stream }

func (s stream) Close() error {
	err := s.Stream.Close()
	_ = s.SetDeadline(time.Unix(1, 0))
	return err
}
