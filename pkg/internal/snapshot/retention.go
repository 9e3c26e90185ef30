package snapshot

import (
	"context"
	"errors"
	"slices"
)

// upgradesKept lets a second upgrade follow a first that went wrong.
const upgradesKept = 2

// retention says how many of one cluster's own backups stay, and in how much space.
type retention struct {
	identityID string
	scheduled  int
	space      int64
}

// expired picks from entries, which are oldest first. The one named latest always stays, whatever a wrong clock named the others.
func (r retention) expired(entries []Entry, latest string) (expired []Entry) {
	left := map[Reason]int{Scheduled: r.scheduled, Upgrade: upgradesKept}
	space := r.space
	entries = r.own(entries)
	if i := slices.IndexFunc(entries, func(entry Entry) bool { return entry.name == latest }); i >= 0 {
		left[entries[i].reason]--
		space -= entries[i].SizeBytes
		entries = slices.Delete(entries, i, i+1)
	}
	for _, entry := range slices.Backward(entries) {
		if left[entry.reason]--; left[entry.reason] >= 0 {
			space -= entry.SizeBytes
		}
		if left[entry.reason] < 0 || space < 0 {
			expired = append(expired, entry)
		}
	}
	return expired
}

func (r retention) own(entries []Entry) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(entry Entry) bool { return entry.identityID != r.identityID || entry.reason == Manual })
}

func (r retention) prune(ctx context.Context, store Store, latest string) error {
	entries, err := store.List(ctx)
	for _, entry := range r.expired(entries, latest) {
		if err = store.Delete(ctx, entry.name); err != nil {
			break
		}
	}
	if err != nil {
		return errors.Join(errors.New("old backups can't be deleted"), err)
	}
	return nil
}
