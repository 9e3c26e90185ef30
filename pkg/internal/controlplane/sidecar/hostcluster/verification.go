package hostcluster

import "strconv"

// VerifySeconds returns the time between two runs of the CronJob that verifies backups, or 0 if the chart has created none.
func (t *Tenant) VerifySeconds() int64 {
	seconds, err := strconv.ParseUint(t.Annotation("nacelle.io/verify-seconds"), 10, 31)
	if err != nil {
		return 0
	}
	return int64(seconds)
}
