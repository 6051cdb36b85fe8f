package guard

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"shoal.dev/services/runtime-rollout/internal/host"
)

const lookEvery = 100 * time.Millisecond

// Watch is the unit's program. The lock comes free when the agent dies or the node
// reboots; a change that is not final by then is undone. After an error systemd runs it again.
func Watch(ctx context.Context, home host.Home) error {
	unlock, err := outwait(home)
	if err != nil {
		return err
	}
	defer unlock()
	g, err := load(home)
	if err != nil {
		return err
	}
	if g.pending() {
		slog.Warn("The agent left a change unfinished; restoring the config", "unit", g.Runtime.Unit)
		_, err := g.Undo(ctx)
		if errors.Is(err, errUnrestored) {
			return err
		}
		if err != nil {
			slog.Error("The runtime doesn't start with its old config either", "error", err)
		}
		if err := g.Disarm(); err != nil {
			return err
		}
	}
	// No error from here on: the program that systemd would run again is among these files.
	if err := errors.Join(g.removeFiles(), home.Tidy()); err != nil {
		slog.Warn("Could not remove the guard's files", "error", err)
	}
	return nil
}

// outwait takes the lock, and kills a holder that has shown no sign of life for two start timeouts.
func outwait(home host.Home) (unlock func(), err error) {
	g, err := load(home)
	if err != nil {
		return nil, err
	}
	var lastBeat time.Time
	for heardAt := time.Now(); ; time.Sleep(lookEvery) {
		if unlock, err = home.TryLock(); !errors.Is(err, host.ErrLocked) {
			return unlock, err
		}
		_ = home.Rename(journal(home, preparing), journal(home, armed)) // The agent waits for this, once.
		switch info, err := home.Stat(journal(home, currentPhase(home))); {
		case err != nil || !g.pending():
			heardAt = time.Now()
		case !info.ModTime().Equal(lastBeat):
			lastBeat, heardAt = info.ModTime(), time.Now()
		case time.Since(heardAt) > 2*g.Runtime.StartTimeout:
			slog.Warn("The agent hangs; killing it", "error", home.KillLockHolder())
			heardAt = time.Now()
		}
	}
}
