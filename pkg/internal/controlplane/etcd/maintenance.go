package etcd

import (
	"errors"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/memory"
)

const maintenancePeriod = time.Second

// startMaintenance starts the background tasks that keep the member within its disk and memory. They run until the
// member stops, and etcd closes its database only after they have returned.
func (m *Member) startMaintenance(server *etcdserver.EtcdServer) {
	ctx := wait.ContextForChannel(server.StoppingNotify())
	repeat := func(task func() error) {
		server.GoAttach(func() {
			for lifecycle.Sleep(ctx, lifecycle.UntilNext(maintenancePeriod)) {
				// Tasks fail while the disk is stalled or there is no quorum, and Health already reports both.
				if err := task(); err != nil {
					logging.Log().V(1).Info("An etcd maintenance task failed; trying again", "err", err)
				}
			}
		})
	}

	m.quota.followVolume()
	m.measure(server)
	var problem error
	compactor := &compactor{server: server, largeWrites: m.largeWrites}
	defragmenter := &defragmenter{member: m, server: server, lock: leasedKey{server, "/nacelle/defragmenting", m.options.Name}}
	repeat(func() error {
		m.quota.followVolume()
		usage := m.measure(server)
		logChange(problem, usage.problem())
		problem = usage.problem()
		if usage.level() == spaceExhausted {
			return nil
		}
		// Each step runs even if the one before it has failed.
		alarmErr := clearSpaceAlarms(ctx, server)
		compactErr := compactor.sync(ctx, usage)
		defragmentErr := defragmenter.sync(ctx)
		return errors.Join(alarmErr, compactErr, defragmentErr)
	})
	trimmer := &logTrimmer{server: server, callback: &m.applyCallback, maxEntries: server.Cfg.SnapshotCatchUpEntries}
	repeat(func() error {
		if volume, err := diskspace.At(m.options.Dir); err == nil && isExhausted(volume) { // trimming writes a file
			return nil
		}
		return trimmer.sync()
	})
	if memory.Limit() > 0 {
		server.GoAttach(func() { m.sizes.run(ctx, server) })
	}
	// This task also runs without a memory limit, to notice when another replica is short of memory.
	monitor := &memoryMonitor{member: m, notice: leasedKey{server, shortOfMemoryPrefix + m.options.Name, m.options.Name}}
	repeat(func() error { return monitor.sync(ctx) })
}

// logChange logs when the member starts or stops refusing writes. Each argument is a reason to refuse them, or nil.
func logChange(before, now error) {
	if before == nil && now != nil {
		logging.Log().Info("Refusing writes", "reason", now)
	} else if before != nil && now == nil {
		logging.Log().Info("There is room for writes again")
	}
}

// throttle limits an expensive task to a small share of the time.
type throttle struct{ notBefore time.Time }

// due reports whether the task may run again.
func (t *throttle) due() bool { return time.Now().After(t.notBefore) }

// delay postpones the next run by a multiple of the time since began, but by no less than least and no more than most.
func (t *throttle) delay(began time.Time, multiple int, least, most time.Duration) {
	t.notBefore = time.Now().Add(min(max(time.Duration(multiple)*time.Since(began), least), most))
}
