package etcd

import (
	"errors"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/memory"
)

const upkeepPeriod = time.Second

// startUpkeep looks after the member until it stops. etcd closes its database only after these have returned.
func (m *Member) startUpkeep(server *etcdserver.EtcdServer) {
	ctx := wait.ContextForChannel(server.StoppingNotify())
	repeat := func(chore func() error) {
		server.GoAttach(func() {
			for lifecycle.Sleep(ctx, lifecycle.UntilNext(upkeepPeriod)) {
				// They fail while the disk stalls or the quorum is away, which is reported elsewhere.
				if err := chore(); err != nil {
					logging.Log().V(1).Info("etcd's upkeep has to wait", "err", err)
				}
			}
		})
	}

	m.measure(server)
	var problem error
	compactor := &compactor{server: server, largeWrites: &m.largeWrites}
	defragmenter := &defragmenter{member: m, server: server, turn: claim{server, "/nacelle/defragmenting", m.options.Name}}
	repeat(func() error {
		room := m.measure(server)
		problem = logChange(problem, room.problem())
		if room.fullness() == exhausted {
			return nil
		}
		return errors.Join(clearSpaceAlarms(ctx, server), compactor.tend(ctx, room), defragmenter.tend(ctx))
	})
	trimmer := &logTrimmer{server: server, mostEntries: server.Cfg.SnapshotCatchUpEntries}
	repeat(func() error {
		if volume, err := measureVolume(m.options.Dir); err == nil && volume.isExhausted() { // trimming writes a file
			return nil
		}
		return trimmer.tend()
	})
	if memory.Limit() > 0 {
		server.GoAttach(func() { m.census.keep(ctx, server) })
	}
	// A member that has no limit still heeds the others'.
	relief := &memoryRelief{member: m, notice: claim{server, shortOfMemoryPrefix + m.options.Name, m.options.Name}}
	repeat(func() error { return relief.tend(ctx) })
}

// logChange says when writes begin or cease to be refused, and returns now.
func logChange(before, now error) error {
	if before == nil && now != nil {
		logging.Log().Info("Refusing writes", "reason", now)
	} else if before != nil && now == nil {
		logging.Log().Info("There is room for writes again")
	}
	return now
}

// pace keeps a costly chore to a small share of the time.
type pace struct{ notBefore time.Time }

func (p *pace) due() bool { return time.Now().After(p.notBefore) }

// rest pauses for a multiple of the time since began, within bounds.
func (p *pace) rest(began time.Time, multiple int, least, most time.Duration) {
	p.notBefore = time.Now().Add(min(max(time.Duration(multiple)*time.Since(began), least), most))
}
