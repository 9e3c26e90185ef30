package worker

import (
	"os"
	"slices"
	"strings"

	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

const formerCAsFile = StateDir + "/former-cas"

// KnownCAs returns the pin of every CA that this machine has trusted, oldest first.
// A line that joins at each boot still carries the first.
func KnownCAs() ([]string, error) {
	cas, err := certutil.CertsFromFile(CAFile)
	former, _ := os.ReadFile(formerCAsFile) // missing until the first rotation
	pins := strings.Fields(string(former))
	for _, pin := range pki.Pins(cas) {
		if !slices.Contains(pins, pin) {
			pins = append(pins, pin)
		}
	}
	return pins, err
}

// RememberCAs must be called before CAFile is replaced.
func RememberCAs() error {
	pins, err := KnownCAs()
	if err != nil {
		return err
	}
	return atomicfile.Write(formerCAsFile, []byte(strings.Join(pins, "\n")+"\n"), 0o600)
}
