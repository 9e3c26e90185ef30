package status

import "fmt"

const mebibyte = 1 << 20

// Storage is the size of etcd's database.
type Storage struct {
	// UsedBytes is the size that counts against the quota.
	UsedBytes  int64 `json:"usedBytes"`
	QuotaBytes int64 `json:"quotaBytes"`
	// FileBytes is the size of the file. It includes free pages, which defragmentation releases.
	FileBytes       int64 `json:"fileBytes"`
	VolumeFreeBytes int64 `json:"volumeFreeBytes"`
	// VolumeBytes is the size of the volume's file system, or 0 if that is unknown.
	VolumeBytes int64 `json:"volumeBytes,omitempty"`
}

func (s Storage) String() string {
	return fmt.Sprintf("%.1f MiB of %d MiB", float64(s.UsedBytes)/mebibyte, s.QuotaBytes/mebibyte)
}
