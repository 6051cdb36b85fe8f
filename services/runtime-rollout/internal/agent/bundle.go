package agent

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"shoal.dev/services/runtime-rollout/internal/bundle"
	"shoal.dev/services/runtime-rollout/internal/cri"
	"shoal.dev/services/runtime-rollout/internal/distro"
	"shoal.dev/services/runtime-rollout/internal/guard"
	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/services/runtime-rollout/internal/verdict"
)

// bundleDir also serves an order with no revision, which needs only the rollout's folder.
func (t *task) bundleDir() string { return t.shelf.Dir(cmp.Or(t.order.Revision, "none")) }

// plan works out the edit that leaves the rollout with the order's handlers, or with none in an uninstall.
func (t *task) plan() (distro.Plan, error) {
	wish := distro.Wish{Rollout: t.order.Rollout, Bundle: t.bundleDir(), Known: union(t.handlers(), t.shelf.Handlers), SystemdCgroup: t.node.Found.SystemdCgroup}
	if t.order.Action != job.Uninstall {
		wish.Handlers = t.order.Handlers
	}
	return t.node.Plan(wish)
}

// installBundle also serves a Check, which ends before the first write.
func (t *task) installBundle(ctx context.Context) error {
	if err := t.checkKVM(); err != nil {
		return err
	}
	plan, err := t.plan()
	if err != nil {
		return err
	}
	var files []bundle.File
	if t.Bundle != "" || t.order.Action == job.Install {
		source, err := bundle.Open(t.Bundle)
		if err != nil {
			return err
		}
		defer source.Close()
		if files, err = t.missingFiles(source, plan); err != nil {
			return err
		}
	}
	ours := union(t.handlers(), plan.Present, t.shelf.Handlers)
	dropped := without(ours, t.handlers())
	switching := len(plan.Edits) > 0 || t.checkRevision(t.node.Found, plan) != nil
	if switching || len(files) > 0 {
		if err := cmp.Or(t.checkRestart(ctx), t.checkDisks(bundle.Size(files), slices.Collect(maps.Keys(plan.Edits)))); err != nil {
			return err
		}
	}
	if t.order.Action == job.Check {
		return nil
	}
	if err := cmp.Or(t.checkUnused(ctx, dropped), t.look(ctx, ours)); err != nil {
		return err
	}

	defer func() { warn("remove old versions", t.shelf.Prune()) }()
	slog.Info("Unpacking the bundle", "folder", t.bundleDir(), "files", len(files))
	if err := bundle.Unpack(ctx, t.home.Root, t.bundleDir(), files); err != nil {
		return err
	}
	old := t.shelf.State
	t.shelf.Served, t.shelf.Handlers = union(old.Served, []string{t.order.Revision}), ours
	if switching {
		if err = t.shelf.Save(); err == nil {
			err = t.apply(ctx, plan, ours, dropped, func(status cri.Status) error { return t.checkRevision(status, plan) })
		}
	}
	// Without this look, whatever may have been served has to stay.
	switch looked := t.look(context.WithoutCancel(ctx), ours) == nil; {
	case looked && err == nil:
		t.shelf.Promote(t.order.Revision, t.handlers())
	case looked && verdict.Report(err).Result != job.Broken:
		t.shelf.Served, t.shelf.Handlers = old.Served, old.Handlers
	}
	return err
}

func (t *task) missingFiles(source *bundle.Bundle, plan distro.Plan) ([]bundle.File, error) {
	for _, handler := range t.order.Handlers {
		for _, program := range without([]string{handler.Shim, handler.Binary}, []string{""}) {
			if err := source.CheckProgram(program); err != nil {
				return nil, err
			}
		}
	}
	return source.Missing(t.home.Root, t.bundleDir(), plan.Configs)
}

func (t *task) look(ctx context.Context, handlers []string) error {
	if slices.Contains(handlers, t.node.Found.Default) {
		handlers = union(handlers, []string{""}) // Pods with no class run from the bundle too.
	}
	sandboxes, err := t.node.Runtime.Sandboxes(ctx, handlers)
	if err == nil {
		t.shelf.Look(sandboxes)
	}
	return err
}

// checkRevision fails unless the runtime serves the handlers, and from this revision where it tells.
func (t *task) checkRevision(status cri.Status, plan distro.Plan) error {
	for _, handler := range t.order.Handlers {
		bundled := handler.Shim != "" || handler.Binary != "" || plan.Configs[distro.ConfigFile(handler.Name)] != ""
		if settings := status.Handlers[handler.Name]; bundled && settings != "" && !strings.Contains(settings, t.bundleDir()+"/") {
			return verdict.Failed("HandlerOverridden", "the runtime served %s with other settings than Shoal wrote; look for a second definition, or set host.configPath", handler.Name)
		}
	}
	return t.checkServed(status, t.handlers(), nil)
}

// apply edits the config, restarts the runtime and verifies it. Once armed, it runs to its end.
func (t *task) apply(ctx context.Context, plan distro.Plan, ours, dropped []string, verify func(cri.Status) error) error {
	files := slices.Sorted(maps.Keys(plan.Edits))
	for _, name := range files {
		if err := t.home.Prepare(name); err != nil {
			return err
		}
	}
	return t.guarded(ctx, files, func(armed *guard.Guard) error {
		ctx := context.WithoutCancel(ctx)
		// Unpacking and arming take a while, and on a new node other installers are at work too.
		fresh, err := t.plan()
		if err != nil {
			return err
		}
		edited := slices.Sorted(maps.Keys(fresh.Edits))
		if unguarded := without(edited, files); len(unguarded) > 0 {
			return verdict.Failed("ConfigChanged", "something else changed %s while the agent worked; retry the node", unguarded[0])
		}
		for _, name := range edited {
			if err := t.edit(name, fresh.Edits[name]); err != nil {
				return err
			}
		}
		after, err := t.restart(ctx, armed)
		if err != nil {
			return err
		}
		// A sandbox may have begun between the first check and the restart.
		return cmp.Or(verify(after), t.checkOthersServed(after, ours), t.checkUnused(ctx, dropped))
	})
}

func (t *task) edit(name string, text []byte) error {
	slog.Info("Editing the runtime's config", "file", name)
	if text == nil {
		return t.home.Remove(t.home.Resolve(name))
	}
	return t.home.WriteFile(name, text, 0o644)
}

func (t *task) uninstallBundle(ctx context.Context) error {
	var plan distro.Plan
	err := t.inspect(ctx)
	if err == nil {
		plan, err = t.plan()
	}
	if err != nil && (t.shelf.Exists() || ctx.Err() != nil) {
		return err
	}
	if err != nil {
		slog.Info("Nothing was ever installed on this unfit node", "cause", err)
		return nil
	}
	// Not the order's handlers: where the install was refused, those are an admin's.
	ours := union(plan.Present, t.shelf.Handlers)
	if err := t.checkUnused(ctx, ours); err != nil {
		return err
	}
	// A config that has lost the block may not have been read yet.
	stale := slices.ContainsFunc(ours, func(name string) bool { return strings.Contains(t.node.Found.Handlers[name], t.shelf.Dir("")+"/") })
	if len(plan.Edits) > 0 || stale {
		if err := t.checkRestart(ctx); err != nil {
			return err
		}
		if err := t.makeRoom(slices.Collect(maps.Keys(plan.Edits)), ours); err != nil {
			return err
		}
		if err := t.apply(ctx, plan, ours, ours, func(status cri.Status) error { return t.checkServed(status, nil, plan.Present) }); err != nil {
			return err
		}
	}
	return t.shelf.Remove()
}

// makeRoom gives the guard the bundle's place on a full disk. No sandbox may be using the handlers.
func (t *task) makeRoom(files, ours []string) error {
	if err := t.checkDisks(0, files); verdict.Report(err).Reason != "NoSpace" {
		return err
	}
	// Should the uninstall be undone, the default handler must still have its files.
	var needed []string
	if t.node.Found.Default == "" || slices.Contains(ours, t.node.Found.Default) {
		needed = t.shelf.Served
	}
	warn("make room", t.shelf.KeepOnly(needed))
	return t.checkDisks(0, files)
}
