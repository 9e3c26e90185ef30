package logging

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/klog/v2"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestFilter(t *testing.T) {
	tooManyLines := "hold E " + strings.Repeat("W ", maxHeldLines) + "print"
	for name, test := range map[string]struct {
		verbose     bool
		steps, want string
	}{
		"only warnings and errors":   {false, "I1 W2 E3 F4", "W2E3"},
		"verbose holds nothing back": {true, "hold I1 W2 F3", "I1W2"},
		"resuming discards":          {false, "hold W1 resume W2 hold print", "W2"},
		"held lines are printed":     {false, "hold W1 I2 print W3", "W1W3"},
		"only the latest are held":   {false, tooManyLines, strings.Repeat("W", maxHeldLines)},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			f := &filter{out: &out}
			f.verbose.Store(test.verbose)
			for step := range strings.FieldsSeq(test.steps) {
				switch step {
				case "hold":
					f.hold()
				case "resume", "print":
					f.resume(step == "print")
				default:
					n, err := f.Write([]byte(step))
					want.NoError(t, err)
					want.Equal(t, n, len(step))
				}
			}
			want.Equal(t, out.String(), test.want)
		})
	}
}

func TestKlogGoesThroughTheFilterOnce(t *testing.T) {
	var out strings.Builder
	upstreamFilter.out = &out
	t.Cleanup(func() { upstreamFilter.out = os.Stderr })
	want.NoError(t, Setup(0))
	klog.Info("noise")
	klog.Error("noise: read version: 267 is not as new as written version: 270")
	klog.Error("trouble")
	klog.Warning("caution") // a logr sink would get this as an info entry
	want.Equal(t, strings.Count(out.String(), "noise"), 0)
	want.Equal(t, strings.Count(out.String(), "trouble"), 1)
	want.Equal(t, strings.Count(out.String(), "caution"), 1)
}

func TestOnePlaceInTheCodeCannotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		f := &filter{out: &out}
		write := func(site string, times int) {
			for range times {
				_, err := f.Write([]byte("E0102 15:04:05.000000    7 " + site + "] refused\n"))
				want.NoError(t, err)
			}
		}
		write("busy.go:1", linesPerMinute+7)
		write("quiet.go:2", 1)
		f.mu.Lock() // the filter's timer writes too
		early := out.String()
		f.mu.Unlock()
		want.Equal(t, strings.Count(early, "busy.go:1] refused"), linesPerMinute)
		want.Equal(t, strings.Count(early, "quiet.go:2] refused"), 1)

		time.Sleep(limitPeriod)
		synctest.Wait()
		write("busy.go:1", 1)
		want.Equal(t, strings.Count(out.String(), "Left out"), 1)
		want.Equal(t, strings.Count(out.String(), "busy.go:1] Left out 7 more lines"), 1)
		want.Equal(t, strings.Count(out.String(), "busy.go:1] refused"), linesPerMinute+1)
	})
}

// writes keeps each write apart.
type writes []string

func (w *writes) Write(entry []byte) (int, error) {
	*w = append(*w, string(entry))
	return len(entry), nil
}

func TestHeldEntriesAreWrittenOneAtATime(t *testing.T) {
	var out writes
	f, entries := &filter{out: &out}, writes{"W1\n", "E2\n\tmore\n", "E3\n"}
	f.hold()
	for _, entry := range entries {
		_, err := f.Write([]byte(entry))
		want.NoError(t, err)
	}
	f.resume(true)
	want.Equal(t, out, entries)
}
