package agent

import (
	"io"
	"time"
)

// log drops lines rather than block. The runtime drains a container's output,
// so a write could otherwise hang at the very moment that the runtime needs restoring.
type log struct {
	lines   chan []byte
	drained chan struct{}
}

func newLog(to io.Writer) log {
	l := log{make(chan []byte, 1024), make(chan struct{})}
	go func() {
		defer close(l.drained)
		for line := <-l.lines; line != nil; line = <-l.lines {
			_, _ = to.Write(line)
		}
	}()
	return l
}

func (l log) Write(line []byte) (int, error) {
	select {
	case l.lines <- append([]byte{}, line...):
	default:
	}
	return len(line), nil
}

func (l log) flush() {
	go func() { l.lines <- nil }()
	select {
	case <-l.drained:
	case <-time.After(2 * time.Second):
	}
}
