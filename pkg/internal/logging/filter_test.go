package logging

import (
	"os"
	"strings"
	"testing"

	"k8s.io/klog/v2"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestFilter(t *testing.T) {
	for name, test := range map[string]struct {
		verbose     bool
		steps, want string
	}{
		"only complaints pass":       {false, "I1 W2 E3 F4", "W2E3"},
		"verbose holds nothing back": {true, "hold I1 W2 F3", "I1W2"},
		"resuming forgets":           {false, "hold W1 resume W2 hold reveal", "W2"},
		"revealing prints":           {false, "hold W1 I2 reveal W3", "W1W3"},
		"only the latest are held":   {false, "hold E " + strings.Repeat("W ", maxHeldLines) + "reveal", strings.Repeat("W", maxHeldLines)},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			f := &filter{out: &out}
			f.passAll.Store(test.verbose)
			for step := range strings.FieldsSeq(test.steps) {
				switch step {
				case "hold":
					f.hold()
				case "resume", "reveal":
					f.resume(step == "reveal")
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
	upstream.out = &out
	t.Cleanup(func() { upstream.out = os.Stderr })
	want.NoError(t, Setup(0))
	klog.Info("chatter")
	klog.Error("chatter: read version: 267 is not as new as written version: 270")
	klog.Error("trouble")
	want.Equal(t, strings.Count(out.String(), "chatter"), 0)
	want.Equal(t, strings.Count(out.String(), "trouble"), 1)
}
