package server

import (
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestTheRecordOfVerifications(t *testing.T) {
	const day = 24 * time.Hour
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	var record verificationRecord
	at := func(elapsed time.Duration) status.Verification { return record.status(day, start.Add(elapsed)) }

	record.followSchedule(day, start)
	want.Equal(t, []bool{at(2 * day).Overdue, at(2*day + time.Second).Overdue}, []bool{false, true})

	t.Log("An attempt that never ends has failed after its deadline, or when the next one begins.")
	record.add(status.Attempt{}, start.Add(day))
	want.Equal(t, []string{at(day + attemptDeadline).Problem, at(day + 2*attemptDeadline).Problem}, []string{"", unfinishedAttempt})
	record.add(status.Attempt{}, start.Add(day+time.Minute))
	want.Equal(t, at(day+time.Minute).Problem, unfinishedAttempt)

	passed := start.Add(day + 2*time.Minute)
	record.add(status.Attempt{Ended: true}, passed)
	want.Equal(t, at(3*day), status.Verification{IntervalSeconds: 86400, Last: passed})
	record.add(status.Attempt{Ended: true, Problem: "damaged"}, start.Add(3*day))
	want.Equal(t, at(4*day), status.Verification{IntervalSeconds: 86400, Last: passed, Problem: "damaged", Overdue: true})

	t.Log("Turning verifications off and on again starts afresh.")
	record.followSchedule(0, start.Add(5*day))
	want.Equal(t, record.status(0, start.Add(5*day)), status.Verification{Last: passed})
	record.followSchedule(day, start.Add(9*day))
	want.Equal(t, at(10*day), status.Verification{IntervalSeconds: 86400, Last: passed})
}
