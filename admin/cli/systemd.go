package cli

import (
	"context"
	"sync/atomic"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"lanai/sched/daemon"
)

func notifySystemd(state string) { _, _ = systemd.SdNotify(false, state) }

// feedWatchdog tells systemd that lanai is alive for as long as the scheduling loop
// answers. The loop answers even while pbs_server is frozen.
func feedWatchdog(ctx context.Context, running *atomic.Pointer[daemon.Daemon]) {
	limit, err := systemd.SdWatchdogEnabled(false)
	if err != nil || limit == 0 {
		return
	}
	for {
		if d := running.Load(); d == nil || d.Ping(ctx) == nil {
			notifySystemd(systemd.SdNotifyWatchdog)
		}
		select {
		case <-time.After(limit / 4):
		case <-ctx.Done():
			return
		}
	}
}
