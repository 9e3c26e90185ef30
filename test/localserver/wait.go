package localserver

import (
	"testing"
	"time"
)

// Patience bounds every wait. It is long, since the machine may be very busy.
const Patience = 2 * time.Minute

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually polls until check returns nil, and otherwise ends the test with its last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	poll(t, 100*time.Millisecond, what, check)
}

func poll(t testing.TB, longestPause time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}
