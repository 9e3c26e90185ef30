//go:build !kubernetes1.38

package watchcache

import "k8s.io/apiserver/pkg/storage"

func checkWatchOptions(storage.ListOptions) error { return nil }
