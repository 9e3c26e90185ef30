package server

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
)

var (
	storageUsed  = prometheus.NewDesc("nacelle_storage_used_bytes", "How much of etcd's database is in use.", nil, nil)
	storageQuota = prometheus.NewDesc("nacelle_storage_quota_bytes", "The size at which etcd refuses writes.", nil, nil)
)

// StorageConfig is the settings of etcd's database.
type StorageConfig struct {
	Quota, VolumeSize int64
}

// Declare ties the settings to set.
func (c *StorageConfig) Declare(set *config.Set) {
	config.Value(set, &c.Quota, "storage-quota", "", "largest `size` of etcd's database (default: a quarter of the volume, from 64Mi to 8Gi)", config.Size("16Mi"))
	config.Value(set, &c.VolumeSize, "storage-volume-size", "", "`size` of the data volume, where it is a share of a larger disk (default: that of the file system)", config.Size("64Mi"))
}

func (c *Config) newMember() (*etcd.Member, error) {
	return etcd.New(etcd.Config{
		Dir: c.DataDir.Etcd(), Run: c.Run(), Host: c.ReplicaHost, Args: c.EtcdArgs,
		QuotaBytes: c.Storage.Quota, VolumeBytes: c.Storage.VolumeSize,
	})
}

func (s *server) collectStorage(gauge gaugeFunc) {
	storage := s.etcd.Storage()
	gauge(storageUsed, storage.UsedBytes)
	gauge(storageQuota, storage.QuotaBytes)
}

func (s *server) storageWarnings() (warnings []string) {
	if storage := s.etcd.Storage(); storage.UsedBytes > storage.QuotaBytes/5*4 {
		warnings = append(warnings, fmt.Sprintf("The storage is nearly full: %s. Delete objects, or raise --storage-quota.", storage))
	}
	if obstacle := s.etcd.DefragmentObstacle(); obstacle != nil {
		warnings = append(warnings, fmt.Sprintf("Defragmentation is skipped: %v.", obstacle))
	}
	return warnings
}
