package status

import "fmt"

const mebibyte = 1 << 20

// Storage is the size of etcd's database.
type Storage struct {
	// UsedBytes counts against the quota. FileBytes adds the free pages, which defragmenting gives back.
	UsedBytes       int64 `json:"usedBytes"`
	QuotaBytes      int64 `json:"quotaBytes"`
	FileBytes       int64 `json:"fileBytes"`
	VolumeFreeBytes int64 `json:"volumeFreeBytes"`
}

func (s Storage) String() string {
	return fmt.Sprintf("%.1f MiB of %d MiB", float64(s.UsedBytes)/mebibyte, s.QuotaBytes/mebibyte)
}
