package status

// Memory says how much more a server can hold in memory.
type Memory struct {
	// UsedBytes is the heap that was live after the last garbage collection.
	UsedBytes int64 `json:"usedBytes"`
	// LimitBytes is the live heap above which the server refuses writes that add data, or 0 if it has no memory limit.
	LimitBytes int64 `json:"limitBytes,omitempty"`
}
