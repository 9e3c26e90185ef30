package controllers

import (
	"errors"
	"reflect"
	"runtime"
	"sync"

	"k8s.io/klog/v2"
)

var errTriedToExit = errors.New("a controller gave up while it was being made; the API may have been briefly unavailable")

// surviveExit runs build, and turns a klog.FlushAndExit inside it into an error.
// The namespace controller exits that way if discovery fails just as it is made.
func surviveExit(build func() error) error {
	interceptExits()
	result := make(chan error)
	go runGuarded(build, result)
	return <-result
}

//go:noinline
func runGuarded(build func() error, result chan<- error) {
	err := errTriedToExit
	defer func() { result <- err }()
	err = build()
}

var interceptExits = sync.OnceFunc(func() {
	exit := klog.OsExit
	klog.OsExit = func(code int) {
		if isGuarded() {
			runtime.Goexit()
		}
		exit(code)
	}
})

func isGuarded() bool {
	guard := runtime.FuncForPC(reflect.ValueOf(runGuarded).Pointer()).Name()
	callers := make([]uintptr, 128)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	for {
		frame, more := frames.Next()
		if frame.Function == guard || !more {
			return frame.Function == guard
		}
	}
}
