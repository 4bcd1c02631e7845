package daemon

import (
	"context"
	"sync"
)

// inbox is how other goroutines reach the loop.
type inbox struct {
	requests chan func()
	logGrew  bell
	woken    bell          // the server has said that something changed
	closed   chan struct{} // closed when the loop has ended

	// workers are the goroutines that wait for the server on the loop's behalf. Their
	// context, work, outlasts the loop, so that requests that were sent can finish.
	workers sync.WaitGroup
	work    context.Context
}

func newInbox() *inbox {
	return &inbox{requests: make(chan func()), logGrew: make(bell, 1), woken: make(bell, 1), closed: make(chan struct{})}
}

// bell tells the loop that something has happened, but not how often.
type bell chan struct{}

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// do runs f on the loop, and returns its error.
func (in *inbox) do(ctx context.Context, f func() error) error {
	result := make(chan error, 1)
	select {
	case in.requests <- func() { result <- f() }:
		return <-result
	case <-in.closed:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// serveWaiting is for the loop to call in the middle of long work. It runs the requests that have come.
func (in *inbox) serveWaiting() {
	for {
		select {
		case request := <-in.requests:
			request()
		default:
			return
		}
	}
}

// await waits for an answer that the loop has been asked for.
func await[T any](ctx context.Context, in *inbox, answer <-chan T) (value T, err error) {
	select {
	case value = <-answer:
		return value, nil
	case <-in.closed:
		return value, ErrStopped
	case <-ctx.Done():
		return value, ctx.Err()
	}
}
