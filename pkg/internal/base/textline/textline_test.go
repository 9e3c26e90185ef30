package textline

import "testing"

func TestPrintable(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"plain text stays", "disk full", "disk full"},
		{"a terminal's command", "a\x1b[2Jb", "a [2Jb"},
		{"several lines", "a\r\nb\n", "a  b"},
		{"a change of direction", "a\u202eb", "a b"},
		{"bytes that are no UTF-8", "a\xffb", "ab"},
		{"a long text", "0123456789abc", "0123456789"},
		{"a cut within a character", "012345678é", "012345678"},
	} {
		if got := Printable(c.text, 10); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
