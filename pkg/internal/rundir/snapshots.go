package rundir

// What a backup holds beside the database.
const (
	Identity File = "identity.json"
	Settings File = "settings.json"
)
