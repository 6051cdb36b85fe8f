package simhost

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/unit"
)

// service is a unit of the node that runs as a local process.
type service struct {
	stop context.CancelFunc
	done chan struct{}
}

func (s *service) running() bool {
	select {
	case <-s.done:
		return false
	default:
		return true
	}
}

func (h *Host) readUnit(name string) (map[string]string, error) {
	file, err := os.Open(h.Path(unitDir + "/" + name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	options, err := unit.DeserializeOptions(file)
	settings := map[string]string{}
	for _, option := range options {
		settings[option.Section+"."+option.Name] = option.Value
	}
	return settings, err
}

// startService runs a unit's program from the node's folder, in its working directory there.
func (h *Host) startService(name string) error {
	settings, err := h.readUnit(name)
	if err != nil {
		return err
	}
	argv := strings.Fields(strings.TrimPrefix(settings["Service.ExecStart"], "/usr/bin/env "))
	// Nothing confines the process, so an absolute argument would name a file of the real machine.
	if len(argv) == 0 || slices.ContainsFunc(argv[1:], func(arg string) bool { return arg[0] == '/' || strings.Contains(arg, "=/") }) {
		return fmt.Errorf("%s: ExecStart needs a program, and arguments with no absolute path", name)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := h.services[name]; old != nil && old.running() {
		return nil
	}
	ctx, stop := context.WithCancel(h.ctx)
	started := &service{stop: stop, done: make(chan struct{})}
	h.services[name] = started
	go func() {
		defer close(started.done)
		defer stop()
		for ctx.Err() == nil {
			cmd := exec.CommandContext(ctx, h.Path(argv[0]), argv[1:]...)
			cmd.Dir, cmd.Env = h.Path(settings["Service.WorkingDirectory"]), []string{"PATH=/usr/bin:/bin"}
			killAsGroup(cmd)
			if cmd.Run() == nil || settings["Service.Restart"] != "on-failure" {
				return
			}
			select {
			case <-ctx.Done():
			case <-time.After(200 * time.Millisecond):
			}
		}
	}()
	return nil
}

func (h *Host) stopService(name string) {
	h.mu.Lock()
	running := h.services[name]
	h.mu.Unlock()
	if running != nil {
		running.stop()
		<-running.done
	}
}

func (h *Host) stopServices() {
	for _, name := range h.Units() {
		h.stopService(name)
	}
}

// Units lists the units that run as local processes now.
func (h *Host) Units() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h.services)), func(name string) bool { return !h.services[name].running() })
}
