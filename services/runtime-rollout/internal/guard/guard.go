// Package guard makes a change to a runtime's config all or nothing. A node whose
// runtime is down can't start a repair pod, so the undoing is left with systemd.
package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"shoal.dev/services/runtime-rollout/internal/cri"
	"shoal.dev/services/runtime-rollout/internal/host"
	"shoal.dev/services/runtime-rollout/internal/systemd"
)

const (
	unit      = "shoal-guard.service"
	unitFile  = systemd.UnitDir + "/" + unit
	unitLink  = systemd.UnitDir + "/multi-user.target.wants/" + unit
	armWithin = time.Minute
)

// env gives the program a domain under SELinux in which it may run, whatever its label.
const unitText = `[Unit]
Description=Restore the container runtime's config if Shoal's agent is interrupted

[Service]
WorkingDirectory=/
ExecStart=/usr/bin/env %s guard --host-root=.
Restart=on-failure
RestartSec=5
`

var errUnrestored = errors.New("the config can't be restored")

// phase is the journal's file name: a rename is atomic, and works on a full disk.
type phase string

const (
	// preparing: nothing has changed yet.
	preparing phase = "preparing"
	// armed: the unit runs, and anything may have changed.
	armed phase = "armed"
	// restoring: the runtime may have read files that are gone again.
	restoring phase = "restoring"
	// finished: only the guard's own files remain to be removed.
	finished phase = "finished"
)

// Guard is one change in progress. Its methods need the node's lock.
type Guard struct {
	Runtime  cri.Runtime
	Snapshot snapshot
	home     host.Home
}

func dir(home host.Home) string              { return home.Dir + "/.guard" }
func journal(home host.Home, p phase) string { return dir(home) + "/" + string(p) + ".json" }

// currentPhase looks in the order of the renames, so that it can't miss one.
func currentPhase(home host.Home) phase {
	for _, p := range []phase{preparing, armed, restoring, finished} {
		if home.Exists(journal(home, p)) {
			return p
		}
	}
	return ""
}

func (g *Guard) enter(next phase) error {
	return g.home.Rename(journal(g.home, currentPhase(g.home)), journal(g.home, next))
}

// Arm saves what the patterns match, and returns once the unit runs a copy of program.
func Arm(ctx context.Context, home host.Home, program string, runtime cri.Runtime, patterns []string) (*Guard, error) {
	saved, err := takeSnapshot(home.Root, patterns)
	if err != nil {
		return nil, err
	}
	g := &Guard{Runtime: runtime, Snapshot: saved, home: home}
	if err = g.install(program); err == nil {
		err = g.start(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("arm the guard: %w", err), g.Dismiss(context.WithoutCancel(ctx)))
	}
	return g, nil
}

func (g *Guard) install(program string) error {
	record, err := json.Marshal(g)
	if err != nil {
		return err
	}
	source, err := os.Open(program)
	if err != nil {
		return err
	}
	defer source.Close()
	agent := dir(g.home) + "/shoal-agent"
	for _, step := range []func() error{
		func() error { return g.home.MkdirAll(dir(g.home), 0o700) },
		func() error { return g.home.WriteFile(journal(g.home, preparing), record, 0o600) },
		func() error { return g.Snapshot.laySpares(g.home.Root) },
		func() error { return g.home.Put(agent, source, host.Own(0o700)) },
		func() error { return g.home.WriteFile(unitFile, fmt.Appendf(nil, unitText, agent), 0o644) },
		func() error { return g.home.MakeDir(path.Dir(unitLink)) },
		func() error { return g.home.Put(unitLink, strings.NewReader(unitFile), host.Own(fs.ModeSymlink)) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// start reloads systemd only if it must: a reload can cost running containers their devices.
func (g *Guard) start(ctx context.Context) error {
	manager := systemd.Manager{Root: g.home.Root}
	if manager.Restart(ctx, unit, armWithin) != nil {
		if err := cmp.Or(manager.Reload(ctx), manager.Restart(ctx, unit, armWithin)); err != nil {
			return err
		}
	}
	for deadline := time.After(armWithin); currentPhase(g.home) != armed; {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return fmt.Errorf("%s did not come up; see journalctl -u %[1]s", unit)
		}
	}
	return nil
}

// Beat tells the unit that the agent doesn't hang.
func (g *Guard) Beat() { _ = g.home.Touch(journal(g.home, currentPhase(g.home))) }

// Changed lists the guarded files that differ from when the guard was armed.
func (g *Guard) Changed() []string { return g.Snapshot.changed(g.home.Root) }

// Saved is what a file held when the guard was armed.
func (g *Guard) Saved(name string) string { return string(g.Snapshot.Files[name].Data) }

// Undo restores the files, and restarts the runtime unless it is untouched and well.
func (g *Guard) Undo(ctx context.Context) (restarted bool, err error) {
	g.Beat()
	changed := g.Changed()
	if len(changed) == 0 && currentPhase(g.home) != restoring {
		if _, err := g.Runtime.Status(ctx); err == nil {
			return false, nil
		}
	}
	_ = g.enter(restoring) // The restore matters more than its record.
	if err = g.Snapshot.restore(g.home.Root); err != nil {
		err = fmt.Errorf("%w: %w", errUnrestored, err)
		// The unit tries again every few seconds, and must not stop a working runtime each time.
		if _, down := g.Runtime.Status(ctx); down == nil {
			return false, err
		}
	}
	if slices.ContainsFunc(changed, func(name string) bool { return strings.HasPrefix(name, systemd.UnitDir) }) {
		err = errors.Join(err, systemd.Manager{Root: g.home.Root}.Reload(ctx))
	}
	_, restartErr := g.Runtime.Restart(ctx)
	return true, errors.Join(err, restartErr)
}

// Disarm makes the change, or its undoing, final.
func (g *Guard) Disarm() error {
	if err := g.enter(finished); err != nil && currentPhase(g.home) != finished {
		return fmt.Errorf("disarm the guard: %w", err)
	}
	return nil
}

// Dismiss stops the unit and removes the guard's files.
func (g *Guard) Dismiss(ctx context.Context) error {
	_ = systemd.Manager{Root: g.home.Root}.Stop(ctx, unit) // It may never have been loaded, and ends by itself.
	return g.removeFiles()
}

// removeFiles takes the journal last, so that a later run can finish the job.
func (g *Guard) removeFiles() error {
	errs := []error{g.Snapshot.removeSpares(g.home.Root)}
	for _, name := range []string{unitLink, unitFile} {
		errs = append(errs, g.home.Remove(name), g.home.Remove(host.Unfinished(g.home.ResolveParent(name))))
	}
	return errors.Join(append(errs, g.home.RemoveAll(dir(g.home)))...)
}

// load returns an empty guard if no journal was written.
func load(home host.Home) (*Guard, error) {
	g := &Guard{home: home, Runtime: cri.Runtime{Root: home.Root}}
	current := currentPhase(home)
	if current == "" {
		return g, nil
	}
	record, err := home.ReadFile(journal(home, current))
	if err = cmp.Or(err, json.Unmarshal(record, g)); err != nil {
		return nil, fmt.Errorf("read the journal in %s: %w", dir(home), err)
	}
	return g, nil
}

func (g *Guard) pending() bool {
	current := currentPhase(g.home)
	return current == armed || current == restoring
}

// Recover undoes a change that an earlier agent left unfinished.
func Recover(ctx context.Context, home host.Home) (restarted bool, err error) {
	if !home.Exists(dir(home)) {
		return false, nil
	}
	g, err := load(home)
	if err != nil {
		return false, err
	}
	if g.pending() {
		if restarted, err = g.Undo(ctx); err != nil {
			return restarted, err
		}
		if err := g.Disarm(); err != nil {
			return restarted, err
		}
	}
	return restarted, g.Dismiss(ctx)
}
