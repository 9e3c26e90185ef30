package textlist

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestFirstFew(t *testing.T) {
	texts := []string{"a", "b", "c"}
	want.Equal(t, FirstFew(nil, 2, ", "), "")
	want.Equal(t, FirstFew(texts, 1, "; "), "a; and 2 more")
	want.Equal(t, FirstFew(texts, 2, ", "), "a, b, and 1 more")
	want.Equal(t, FirstFew(texts, 3, ", "), "a, b, c") // which also shows that the caller's slice is unchanged
}
