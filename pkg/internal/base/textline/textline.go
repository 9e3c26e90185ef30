// Package textline makes text from another program safe to store in an object and to show in a terminal.
package textline

import (
	"strings"
	"unicode"
)

// Printable returns text as one line of valid UTF-8, with at most maxBytes bytes. A character with no visible form becomes a space.
func Printable(text string, maxBytes int) string {
	line := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, strings.ToValidUTF8(text[:min(len(text), maxBytes)], ""))
	return strings.Clone(strings.TrimSpace(line)) // the clone lets the rest of a long text be freed
}
