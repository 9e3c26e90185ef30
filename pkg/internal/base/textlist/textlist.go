// Package textlist counts and shortens lists for messages.
package textlist

import (
	"fmt"
	"strings"
)

// FirstFew joins at most limit texts, and counts the rest, as in "a, b, and 3 more".
func FirstFew(texts []string, limit int, separator string) string {
	if more := len(texts) - limit; more > 0 {
		texts = append(texts[:limit:limit], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(texts, separator)
}

// Plural returns a count with its noun, as in "1 node" and "2 nodes".
func Plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
