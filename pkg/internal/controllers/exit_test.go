package controllers

import (
	"errors"
	"sync"
	"testing"
	"time"

	"k8s.io/klog/v2"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestSurviveExit(t *testing.T) {
	var exits []int
	klog.OsExit = func(code int) { exits = append(exits, code) }
	exit := func() { klog.FlushAndExit(time.Second, 7) }

	want.NoError(t, surviveExit(func() error { return nil }))
	want.Error(t, surviveExit(func() error { return errors.New("plain") }), "plain")
	want.Equal(t, surviveExit(func() error { exit(); return nil }), errTriedToExit)
	want.Equal(t, exits, nil)

	// An exit anywhere else is still one, even during a build.
	want.NoError(t, surviveExit(func() error {
		var elsewhere sync.WaitGroup
		elsewhere.Go(exit)
		elsewhere.Wait()
		return nil
	}))
	want.Equal(t, exits, []int{7})
}
