package rundir

import "github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"

// Volume is what the sidecar in a pod knows about the size of the replica's volume. The sidecar writes it before the State.
type Volume struct {
	// Bytes is the size that the server may use. If it is 0, --storage-volume-size applies.
	Bytes int64 `json:"bytes,omitempty"`
	// TooSmall means that the other replicas use a larger size than this volume has, so their data may not fit.
	TooSmall bool `json:"tooSmall,omitempty"`
	// Notice is a warning for the status, or empty.
	Notice string `json:"notice,omitempty"`
}

// Volume reads the VolumeFile. It returns zero if there is none, as outside a pod.
func (d Dir) Volume() Volume {
	volume, _ := ReadJSON[Volume](d, VolumeFile)
	return volume
}

// Size returns the size from which the quota and the space for backups are derived. configured is --storage-volume-size.
// The result is above that only as far as the file system at path has really grown, whatever the volume's claim says.
func (v Volume) Size(configured int64, path string) int64 {
	switch {
	case v.Bytes == 0:
		return configured
	case v.Bytes <= configured:
		return v.Bytes
	}
	space, _ := diskspace.At(path) // after an error its size is 0
	return max(configured, min(v.Bytes, space.Size))
}
