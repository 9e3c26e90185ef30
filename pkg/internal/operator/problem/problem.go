// Package problem gives errors the reason and the message of a condition.
package problem

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
)

type problem struct {
	reason string
	error
}

func (p problem) Unwrap() error { return p.error }

// New is fmt.Errorf with a reason in CamelCase.
func New(reason, format string, args ...any) error {
	return problem{reason, fmt.Errorf(format, args...)}
}

// Reason returns the one that New gave, or fallback.
func Reason(err error, fallback string) string {
	if known, ok := errors.AsType[problem](err); ok {
		return known.reason
	}
	return fallback
}

const longestMessage = 1000

var ownPort = regexp.MustCompile(`\S+:[0-9]+->`)

// Message stays the same while the cause does, or each probe would write a new status.
func Message(err error) string {
	message := err.Error()
	if request, ok := errors.AsType[*url.Error](err); ok {
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			message = strings.Replace(message, request.Err.Error(), "no answer in time", 1)
		}
	}
	message = ownPort.ReplaceAllString(strings.ReplaceAll(message, "\n", "; "), "")
	return strings.ToValidUTF8(message[:min(len(message), longestMessage)], "")
}
