// Package simhost simulates a node's operating system in a folder: the files of a
// distribution, and stand-ins for systemd and the container runtime on their usual sockets.
// No container runs. Units that are installed in the folder run as local processes.
package simhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"google.golang.org/grpc"
)

// Options describe a node. The zero value is a node with containerd 2.
type Options struct {
	Distribution Distribution
	// Version is the runtime's, such as 1.6.20. It decides how the config is read.
	Version string
	// NoConfig leaves an absent config file absent.
	NoConfig bool
	// KVM gives the node a /dev/kvm.
	KVM bool
	// KillMode is that of the runtime's unit. It is only reported. Empty: process.
	KillMode string
	// StartTimeout is how long systemd waits for a runtime that hangs. Zero: 10 seconds.
	StartTimeout time.Duration
	// OnChange is called, with no lock held, after the runtime has stopped or tried to start.
	OnChange func()
}

// Sandbox is a pod as the runtime lists it.
type Sandbox struct {
	ID, Namespace, Name, Handler string
	// Containers holds the ids of its containers.
	Containers []string
	Stopped    bool
}

// Host is one simulated node.
type Host struct {
	root    string
	options Options
	layout  layout
	ctx     context.Context
	cancel  context.CancelFunc
	bus     *bus
	// jobs lets one start or stop of the runtime run at a time.
	jobs sync.Mutex

	mu         sync.Mutex
	abortStart context.CancelFunc
	server     *grpc.Server
	config     *runtimeConfig
	fault      error
	startedAt  time.Time
	restarts   int
	sandboxes  []Sandbox
	services   map[string]*service
}

// Start lays out the files that root lacks and boots the node. A config that the
// runtime refuses is no error here: see Running and Fault.
func Start(root string, options Options) (*Host, error) {
	options.Distribution = cmp.Or(options.Distribution, Containerd)
	options.StartTimeout = cmp.Or(options.StartTimeout, 10*time.Second)
	layout, known := layouts[options.Distribution]
	if !known {
		return nil, fmt.Errorf("unknown distribution %q", options.Distribution)
	}
	options.Version = cmp.Or(options.Version, layout.version)
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	h := &Host{root: root, options: options, layout: layout, services: map[string]*service{}}
	if err := h.layOut(); err != nil {
		return nil, fmt.Errorf("lay out %s: %w", root, err)
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	if h.bus, err = serveBus(h); err != nil {
		h.cancel()
		return nil, err
	}
	h.boot()
	return h, nil
}

// Close stops the stand-ins and every unit. The files stay.
func (h *Host) Close() {
	h.cancel()
	h.bus.close()
	h.stopServices()
	h.stopRuntime()
}

// Reboot ends every unit and sandbox, then starts the runtime and the enabled units.
// The caller ends the node's pods first.
func (h *Host) Reboot() {
	h.stopServices()
	h.SetSandboxes()
	h.boot()
}

func (h *Host) boot() {
	_ = h.cycleRuntime() // Fault has the error.
	enabled, _ := os.ReadDir(h.Path(unitDir + "/multi-user.target.wants"))
	for _, unit := range enabled {
		_ = h.startService(unit.Name()) // A unit that fails doesn't stop a boot.
	}
}

// Restart is `systemctl restart` of the runtime's unit.
func (h *Host) Restart() error {
	h.mu.Lock()
	h.restarts++
	h.mu.Unlock()
	return h.cycleRuntime()
}

// Restarts counts the requests to restart the runtime. Boots don't count.
func (h *Host) Restarts() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.restarts
}

// Running says whether the runtime answers over CRI.
func (h *Host) Running() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.config != nil
}

// Fault says why the runtime's last start failed.
func (h *Host) Fault() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.fault
}

// Handlers lists what the running runtime serves, sorted.
func (h *Host) Handlers() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.config == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(h.config.Runtimes))
}

// SetSandboxes replaces the sandboxes that the runtime lists.
func (h *Host) SetSandboxes(sandboxes ...Sandbox) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sandboxes = slices.Clone(sandboxes)
}

// RuntimeVersion is the Node's containerRuntimeVersion.
func (h *Host) RuntimeVersion() string {
	return h.runtimeName() + "://" + h.options.Version
}

func (h *Host) runtimeName() string {
	if h.options.Distribution == CRIO {
		return "cri-o"
	}
	return "containerd"
}

// ConfigFile is where this machine holds the config file that the runtime reads.
func (h *Host) ConfigFile() string { return h.Path(h.layout.config) }

// Path is where this machine holds a path of the node. Absolute links stay inside the node.
func (h *Host) Path(name string) string {
	path, err := securejoin.SecureJoin(h.root, name)
	if err != nil {
		return filepath.Join(h.root, "unresolvable")
	}
	return path
}

// listen binds through the folder's descriptor, because a socket's path holds only 107 bytes.
func (h *Host) listen(name string) (net.Listener, error) {
	path := h.Path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}
