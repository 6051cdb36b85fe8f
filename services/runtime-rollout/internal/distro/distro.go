// Package distro knows where each Kubernetes distribution keeps its runtime's
// config, and plans the edit that adds or removes a rollout's handlers.
package distro

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"shoal.dev/services/runtime-rollout/internal/cri"
	"shoal.dev/services/runtime-rollout/internal/host"
	"shoal.dev/services/runtime-rollout/internal/systemd"
	"shoal.dev/services/runtime-rollout/internal/tomledit"
	"shoal.dev/services/runtime-rollout/internal/verdict"
	"shoal.dev/shared/api/v1alpha1"
)

// distribution is one way to configure a runtime.
type distribution interface {
	// read loads the files that make up the config, the main one first.
	read() ([]source, error)
	// place chooses the file for a rollout's block.
	place(sources []source, rollout string) (place, error)
	// render writes one handler's tables, and its own config file if it has one.
	render(sources []source, handler v1alpha1.Handler, wish Wish) (tables, config string, err error)
	// templates lists the files that the config is generated from.
	templates() []string
	// patterns match all that a payload may edit, beside the sources.
	patterns() []string
}

// source is one file of a config.
type source struct {
	path, text string
	document   tomledit.Table
	// generated files are overwritten at each start, so they are never edited.
	generated bool
}

// place is where a block goes.
type place struct {
	path string
	// dropIn says that the file holds nothing else.
	dropIn bool
	// base must precede the first block of the file.
	base string
	// escape keeps a block's text from the template engine that reads the file.
	escape func(string) (string, error)
}

// site is what a distribution is told of the node.
type site struct {
	root    *host.Root
	version *version.Version
	config  string
}

func (s site) atLeast(release string) bool {
	return s.version.AtLeast(version.MustParseGeneric(release))
}

// signature tells a distribution by its running unit and its socket. An empty socket is read from the config.
type signature struct {
	runtime, socket, config string
	units                   []string
	startTimeout            time.Duration
	open                    func(site) distribution
}

const (
	// daemonTimeout is systemd's own default.
	daemonTimeout = 90 * time.Second
	// suiteTimeout is for units that also start a kubelet, and perhaps a control plane.
	suiteTimeout = 4 * time.Minute
)

// Plain containerd is last, because Docker brings one to nodes of any distribution.
var signatures = []signature{k3sSignature, rke2Signature, k0sSignature, microk8sSignature, crioSignature, containerdSignature}

// Node is a node's runtime and its config.
type Node struct {
	Runtime cri.Runtime
	// Found is the runtime's status before any change.
	Found cri.Status
	// RuntimeVersion has the form of a Node's containerRuntimeVersion.
	RuntimeVersion string
	// Config is the runtime's main config file.
	Config       string
	home         host.Home
	distribution distribution
}

// Detect finds a node's distribution from the Node's containerRuntimeVersion and its running units.
func Detect(ctx context.Context, home host.Home, runtimeVersion, configPath string) (*Node, error) {
	name, _, _ := strings.Cut(runtimeVersion, "://")
	if name != "containerd" && name != "cri-o" {
		return nil, verdict.Unfit("UnsupportedRuntime", "the node runs %q; Shoal supports containerd and CRI-O", runtimeVersion)
	}
	if configPath != "" && (name != "containerd" || !home.Exists(configPath)) {
		return nil, verdict.Unfit("ConfigNotFound", "host.configPath is %s, and this node has no containerd config there", configPath)
	}
	var tried []string
	for _, candidate := range signatures {
		if candidate.runtime != name {
			continue
		}
		candidate.config = cmp.Or(configPath, candidate.config)
		if candidate.socket == "" {
			candidate.socket = configuredSocket(site{root: home.Root, config: candidate.config})
		}
		for _, unit := range candidate.units {
			state, err := systemd.Manager{Root: home.Root}.State(ctx, unit)
			if err != nil {
				return nil, verdict.Unfit("NoSystemd", "Shoal needs systemd on the node: %w", err)
			}
			if state.Up() && home.Exists(candidate.socket) {
				return candidate.connect(ctx, home, unit)
			}
			tried = append(tried, unit)
		}
	}
	return nil, verdict.Unfit("RuntimeNotFound", "none of these units is running with its usual socket: %s", strings.Join(tried, ", "))
}

// connect takes the release from the runtime, since the Node's says Unknown for a while after a restart.
func (s signature) connect(ctx context.Context, home host.Home, unit string) (*Node, error) {
	runtime := cri.Runtime{Root: home.Root, Unit: unit, Socket: s.socket, StartTimeout: s.startTimeout}
	status, err := runtime.Await(ctx)
	if err != nil {
		return nil, verdict.Unfit("RuntimeNotReady", "%w", err)
	}
	release, err := version.ParseGeneric(status.Version)
	if err != nil {
		return nil, verdict.Unfit("UnsupportedRuntime", "the version of %s: %w", s.runtime, err)
	}
	return &Node{
		Runtime: runtime, Found: status, RuntimeVersion: s.runtime + "://" + strings.TrimPrefix(status.Version, "v"),
		Config: s.config, home: home, distribution: s.open(site{home.Root, release, s.config}),
	}, nil
}

// Patterns match every file that decides how the runtime starts. It fails if the config doesn't parse.
func (n *Node) Patterns() ([]string, error) {
	sources, err := n.distribution.read()
	patterns := append(n.distribution.patterns(), systemd.UnitDir+"/"+n.Runtime.Unit+".d")
	for _, source := range sources {
		patterns = append(patterns, source.path)
	}
	return append(patterns, n.distribution.templates()...), err
}

// load reads one file. A missing one is empty.
func (s site) load(path string) (source, error) {
	text, err := s.root.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return source{}, verdict.Unfit("InvalidConfig", "read %s: %w", path, err)
	}
	document, err := tomledit.Parse(string(text))
	if err != nil {
		return source{}, verdict.Unfit("InvalidConfig", "%s doesn't parse, so the runtime would not survive a restart: %w", path, err)
	}
	return source{path: path, text: string(text), document: document}, nil
}

// loadWithDropIns reads the main file and the files that match a pattern.
func (s site) loadWithDropIns(pattern string) ([]source, error) {
	var sources []source
	for _, path := range append([]string{s.config}, s.root.Glob(pattern)...) {
		if info, err := s.root.Stat(path); err == nil && info.IsDir() {
			continue
		}
		loaded, err := s.load(path)
		if err != nil {
			return nil, err
		}
		sources = append(sources, loaded)
	}
	return sources, nil
}
