package command

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lanai/admin"
	"lanai/sched"
)

func TestUsersQuestionsLeaveHalfOfTheProcessors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const users = 100
		tree, finish := New(nil), make(chan struct{})
		var begun atomic.Int64
		for range users {
			r := &request{Tree: tree, ctx: t.Context()}
			go ask(r, func(*sched.Job) bool { begun.Add(1); <-finish; return true }, nil)
		}
		synctest.Wait()
		if got, want := begun.Load(), min(max(runtime.GOMAXPROCS(0)/2, 1), users); got != int64(want) {
			t.Errorf("%d questions ran at once, want %d", got, want)
		}
		close(finish)
		if synctest.Wait(); begun.Load() != users {
			t.Errorf("only %d questions were answered", begun.Load())
		}
	})
}

func TestOnlyAnOperatorPassesTheThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tree := New(nil)
		for tree.throttle.questions.TryAcquire(1) {
		}
		for role, want := range map[admin.Role]bool{admin.User: false, admin.Viewer: false, admin.Operator: true} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			r := &request{Call: admin.Call{Caller: admin.Caller{Role: role}}, Tree: tree, ctx: ctx}
			if got := ask(r, func(*sched.Job) bool { return true }, nil); got != want || errors.Is(r.abandoned, context.DeadlineExceeded) == want {
				t.Errorf("%s: answered %t, abandoned %v", role, got, r.abandoned)
			}
			cancel()
		}
	})
}
