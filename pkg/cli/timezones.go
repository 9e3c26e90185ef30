package cli

import (
	// This embeds the time zones, which a CronJob's timeZone needs and the container image doesn't have. They are used only
	// if the system has none of its own.
	_ "time/tzdata"
)
