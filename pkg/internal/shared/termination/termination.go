// Package termination defines how the nacelle command prints the error that it exits with, so that the operator can find
// that error in a container's termination message.
//
// Kubernetes offers no structured field for this: the termination message of a tenant's container is the end of its log.
package termination

import (
	"fmt"
	"io"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// prefix marks the start of the error. Every released version prints it, so it must never change.
const prefix = "nacelle: "

// Print writes the error that the process is about to exit with.
func Print(w io.Writer, err error) {
	fmt.Fprintf(w, "%s%v\n", prefix, err)
}

// FindError returns the last error that Print wrote into a termination message, without the log lines before it.
// If there is no such error, for example after a panic, it returns the whole message.
func FindError(message string) string {
	message = strings.TrimSpace(message)
	if start := strings.LastIndex(message, prefix); start >= 0 {
		return message[start:]
	}
	return message
}

// WriteMessage makes text the container's termination message, in place of the end of its log. Outside a pod it does nothing.
func WriteMessage(text string) {
	file, err := os.OpenFile(corev1.TerminationMessagePathDefault, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return
	}
	defer file.Close()
	fmt.Fprintf(file, "%.1000s", text) // the kubelet keeps only the last 4 KiB
}
