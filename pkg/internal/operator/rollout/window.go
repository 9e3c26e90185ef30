package rollout

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // the image has no time zones

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
)

// checkWindow returns an error unless the window is nil or open.
func checkWindow(window *api.MaintenanceWindow, now time.Time) error {
	if window == nil {
		return nil
	}
	zone, err := time.LoadLocation(window.TimeZone)
	if err != nil {
		return condition.New(api.ReasonInvalidSpec,
			"maintenanceWindow.timeZone: found %q, want a name such as Europe/Berlin", window.TimeZone)
	}
	year, month, today := now.In(zone).Date()
	at := func(day int, clock string) time.Time {
		var hour, minute int
		_, _ = fmt.Sscanf(clock, "%d:%d", &hour, &minute) // the CRD has checked the form
		return time.Date(year, month, day, hour, minute, 0, 0, zone)
	}
	for day := today - 1; day <= today+7; day++ { // yesterday's window may still be open
		opens, closes := at(day, window.Start), at(day, window.End)
		if window.End < window.Start {
			closes = at(day+1, window.End)
		}
		switch {
		case len(window.Days) > 0 && !slices.Contains(window.Days, at(day, "12:00").Weekday().String()):
		case now.Before(opens):
			return condition.New(reasonOutsideWindow,
				"the maintenance window opens on %s", opens.Format("Monday, 2006-01-02 at 15:04 MST"))
		case now.Before(closes):
			return nil
		}
	}
	return condition.New(api.ReasonInvalidSpec, "maintenanceWindow.days names no day of the week")
}
