package logging

import (
	"bytes"
	"os"
	"sync/atomic"
)

// Recorder gets a copy of Nacelle's own lines, and of upstream's warnings and errors. It never gets upstream's info lines,
// which can quote users' objects, and would soon displace all others.
type Recorder interface {
	// Record is given one entry. It must not block, log, or keep the slice.
	Record(entry []byte)
	// Flush is called when the process may be about to exit.
	Flush()
}

var recorder atomic.Pointer[Recorder]

// RecordTo sets the process's Recorder.
func RecordTo(r Recorder) { recorder.Store(&r) }

// Flush tells the Recorder that the process may be about to exit.
func Flush() {
	if r := recorder.Load(); r != nil {
		(*r).Flush()
	}
}

func record(entry []byte) {
	if r := recorder.Load(); r != nil {
		(*r).Record(entry)
	}
}

// ownOutput and upstreamOutput write to stderr and to the Recorder.
type (
	ownOutput      struct{}
	upstreamOutput struct{}
)

func (ownOutput) Write(entry []byte) (int, error) {
	record(entry)
	return os.Stderr.Write(entry)
}

func (upstreamOutput) Write(entry []byte) (int, error) {
	if !bytes.HasPrefix(entry, []byte("I")) {
		record(entry)
	}
	return os.Stderr.Write(entry)
}
