package snapshot

import (
	"fmt"
	"io"
	"time"
)

const progressPeriod = time.Second

// Bytes prints a size for a person.
type Bytes int64

func (b Bytes) String() string {
	if b >= 1<<30 {
		return fmt.Sprintf("%.1f GiB", float64(b)/(1<<30))
	}
	return fmt.Sprintf("%.1f MiB", float64(b)/(1<<20))
}

// Progress counts what is written to it, and says every second how far it
// is. It prints whole lines, since they often go to a log.
type Progress struct {
	out         io.Writer
	verb        string
	done, total int64
	shown       time.Time
}

// NewProgress prints the first line.
func NewProgress(out io.Writer, verb string, total int64) *Progress {
	fmt.Fprintf(out, "%s %s\n", verb, Bytes(total))
	return &Progress{out: out, verb: verb, total: max(total, 1), shown: time.Now()}
}

func (p *Progress) Write(data []byte) (int, error) {
	if p.done += int64(len(data)); time.Since(p.shown) > progressPeriod {
		fmt.Fprintf(p.out, "%s: %d%% (%s of %s)\n", p.verb, 100*p.done/p.total, Bytes(p.done), Bytes(p.total))
		p.shown = time.Now()
	}
	return len(data), nil
}
