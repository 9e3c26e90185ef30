//go:build kubernetes1.38

package watchcache

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/storage"
)

// checkWatchOptions refuses what storage.ListOptions rules out. No client can ask for it.
func checkWatchOptions(opts storage.ListOptions) error {
	if opts.WatchWithoutPrevKV && !opts.Predicate.Empty() {
		return apierrors.NewInternalError(errors.New("watchWithoutPrevKV requires an empty predicate"))
	}
	return nil
}
