package agent

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"shoal.dev/services/runtime-rollout/internal/cri"
	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/services/runtime-rollout/internal/systemd"
	"shoal.dev/services/runtime-rollout/internal/verdict"
)

const (
	mebibyte  = 1 << 20
	namedPods = 5
)

func (t *task) checkKVM() error {
	if t.order.Host.RequireKVM && t.order.Action != job.Uninstall && !t.home.Exists("/dev/kvm") {
		return verdict.Unfit("NoKVM", "the node has no /dev/kvm; use a bare-metal node, or enable nested virtualization")
	}
	return nil
}

// checkRestart is for the one unit that admins write by hand. containerd's shims live in its control group.
func (t *task) checkRestart(ctx context.Context) error {
	const unit = "containerd.service"
	if t.node.Runtime.Unit != unit {
		return nil
	}
	kills, err := systemd.Manager{Root: t.home.Root}.KillsChildren(ctx, unit)
	if kills {
		return verdict.Unfit("RestartKillsPods", "a restart of %s would end every pod on the node; set KillMode=process in it, as containerd's own unit does", unit)
	}
	return err
}

// checkDisks proves that there is room for size bytes and the guard, and that the given files can be written.
func (t *task) checkDisks(size int64, files []string) error {
	program, err := os.Stat(t.Program)
	if err != nil {
		return err
	}
	needs := map[string]int64{t.home.Dir: size + program.Size() + mebibyte, systemd.UnitDir: mebibyte}
	for _, name := range files {
		needs[name] = mebibyte
	}
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		switch volume, err := t.home.Volume(name); {
		case err != nil:
			return err
		case volume.ReadOnly:
			return verdict.Unfit("ReadOnly", "%s is on a read-only file system", name)
		case volume.NoExecute && name == t.home.Dir:
			return verdict.Unfit("NoExec", "%s is on a file system that is mounted noexec", name)
		case volume.Free < needs[name]:
			return verdict.Unfit("NoSpace", "%s needs %d MiB and its disk has %d MiB free", name, (needs[name]+mebibyte-1)/mebibyte, volume.Free/mebibyte)
		}
	}
	return nil
}

// checkUnused fails while a pod runs under one of the handlers.
func (t *task) checkUnused(ctx context.Context, handlers []string) error {
	if len(handlers) == 0 {
		return nil
	}
	sandboxes, err := t.node.Runtime.Sandboxes(ctx, handlers)
	var pods []string
	for _, sandbox := range sandboxes {
		if sandbox.Live {
			pods = append(pods, sandbox.Pod)
		}
	}
	if len(pods) == 0 {
		return err
	}
	if slices.Sort(pods); len(pods) > namedPods {
		pods = append(pods[:namedPods], fmt.Sprintf("and %d more", len(pods)-namedPods))
	}
	return verdict.Busy("pods still run under %s: %s", strings.Join(handlers, ", "), strings.Join(pods, ", "))
}

// checkOthersServed fails if a handler that is not the rollout's has gone.
func (t *task) checkOthersServed(after cri.Status, ours []string) error {
	if lost := unserved(after, without(slices.Sorted(maps.Keys(t.node.Found.Handlers)), ours)); len(lost) > 0 {
		return verdict.Failed("HandlerLost", "after the change the runtime no longer served %s", strings.Join(lost, ", "))
	}
	return nil
}

// checkServed fails unless the wanted handlers are served and the dropped ones are not.
func (t *task) checkServed(status cri.Status, wanted, dropped []string) error {
	if missing := unserved(status, wanted); len(missing) > 0 {
		return verdict.Failed("HandlerNotServed", "the runtime didn't serve %s; see journalctl -u %s on the node, and set host.configPath if containerd doesn't read %s",
			strings.Join(missing, ", "), t.node.Runtime.Unit, t.node.Config)
	}
	if left := without(dropped, unserved(status, dropped)); len(left) > 0 {
		return verdict.Failed("HandlerStillServed", "the runtime still served %s", strings.Join(left, ", "))
	}
	return nil
}

func unserved(status cri.Status, handlers []string) []string {
	return without(handlers, slices.Collect(maps.Keys(status.Handlers)))
}

func without(names, excluded []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(excluded, name) })
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
