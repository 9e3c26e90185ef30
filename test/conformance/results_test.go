//go:build lab && conformance

package conformance

import (
	"encoding/xml"
	"os"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// exception is a test that the lab's machine makes impossible.
type exception struct {
	Test    string `json:"test"`
	Missing string `json:"missing"`
	// Output is part of what the failure prints. Any other failure of the test still counts.
	Output string `json:"output"`
}

func readExceptions(t *testing.T) (exceptions []exception) {
	data, err := os.ReadFile("exceptions.yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(data, &exceptions)
	}
	if err != nil {
		t.Fatal(err)
	}
	return exceptions
}

type testCase struct {
	Name    string `xml:"name,attr"`
	Status  string `xml:"status,attr"`
	Failure string `xml:"failure"`
	Output  string `xml:"system-err"`
}

type results struct{ passed, failed []testCase }

func readResults(path string) (results, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return results{}, err
	}
	var report struct {
		Cases []testCase `xml:"testsuite>testcase"`
	}
	err = xml.Unmarshal(data, &report)
	var r results
	for _, test := range report.Cases {
		switch test.Status {
		case "skipped", "pending":
		case "passed":
			if strings.HasPrefix(test.Name, "[It]") { // not the suite's own set-up
				r.passed = append(r.passed, test)
			}
		default:
			r.failed = append(r.failed, test)
		}
	}
	return r, err
}

func (r results) judge(t *testing.T, exceptions []exception) {
	excused := 0
	for _, test := range r.failed {
		if slices.ContainsFunc(exceptions, func(e exception) bool {
			return strings.Contains(test.Name, e.Test) && strings.Contains(test.Failure+test.Output, e.Output)
		}) {
			excused++
		} else {
			t.Errorf("%s\n%.1000s", test.Name, test.Failure)
		}
	}
	for _, test := range r.passed {
		if slices.ContainsFunc(exceptions, func(e exception) bool { return strings.Contains(test.Name, e.Test) }) {
			t.Logf("this exception passes here: %s", test.Name)
		}
	}
	if len(r.passed)+len(r.failed) == 0 {
		t.Error("no test ran; check FOCUS")
	}
	t.Logf("%d passed, %d failed as listed in exceptions.yaml, %d failed otherwise", len(r.passed), excused, len(r.failed)-excused)
}
