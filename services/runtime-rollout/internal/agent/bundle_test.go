package agent

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"shoal.dev/services/runtime-rollout/internal/job"
	"shoal.dev/services/runtime-rollout/internal/tomledit"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/testkit/simhost"
)

const (
	runcV2     = "[plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.runc]\nruntime_type = \"io.containerd.runc.v2\"\n"
	rancherDir = "/var/lib/rancher/k3s/agent/etc/containerd/"
)

func options(json string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(json)} }

func TestLifeCycleOnEveryDistribution(t *testing.T) {
	type on = simhost.Options
	for name, test := range map[string]struct {
		options simhost.Options
		files   map[string]string
		edited  string
	}{
		"containerd 2":            {on{}, nil, config},
		"containerd 1.6":          {on{Version: "1.6.20~ds1"}, nil, config},
		"version 2 on 2.x":        {on{}, map[string]string{config: "version = 2\n" + runcV2}, config},
		"no version on 1.x":       {on{Version: "1.7.28"}, map[string]string{config: "disabled_plugins = []\n"}, config},
		"no version on 2.x":       {on{}, map[string]string{config: "disabled_plugins = []\n"}, config},
		"new tables in version 2": {on{}, map[string]string{config: "version = 2\n" + strings.Replace(runcV2, "grpc.v1.cri", "cri.v1.runtime", 1)}, config},
		"version 4":               {on{Version: "2.4.2"}, map[string]string{config: "version = 4"}, config},
		"no file on 1.6":          {on{Version: "1.6.20", NoConfig: true}, nil, config},
		"no file on 2.x":          {on{NoConfig: true}, nil, config},
		"only comments":           {on{Version: "1.7.0"}, map[string]string{config: "# nothing yet"}, config},
		"CRLF and BOM":            {on{Version: "1.7.0"}, map[string]string{config: "\ufeffversion = 2\r\n# mine\r\n"}, config},
		"conf.d":                  {on{Version: "2.2.0"}, map[string]string{config: "version = 3\nimports = ['conf.d/*.toml']\n"}, "/etc/containerd/conf.d/shoal-gvisor.toml"},
		"an import wins on 1.x":   {on{Version: "1.7.0"}, map[string]string{config: "version = 2\nimports = ['/etc/x/*.toml']\n" + runcV2, "/etc/x/a.toml": runcV2}, "/etc/x/a.toml"},
		"k3s":                     {on{Distribution: simhost.K3s}, nil, rancherDir + "config-v3.toml.tmpl"},
		"k3s on 1.7":              {on{Distribution: simhost.K3s, Version: "1.7.23-k3s2"}, nil, rancherDir + "config.toml.tmpl"},
		"k3s, admin's template":   {on{Distribution: simhost.K3s}, map[string]string{rancherDir + "config.toml.tmpl": "{{ template \"base\" . -}}\n"}, rancherDir + "config.toml.tmpl"},
		"k3s with drop-ins":       {on{Distribution: simhost.K3s, Version: "2.2.1-k3s1"}, nil, rancherDir + "config-v3.toml.d/shoal-gvisor.toml"},
		"rke2":                    {on{Distribution: simhost.RKE2}, nil, "/var/lib/rancher/rke2/agent/etc/containerd/config-v3.toml.tmpl"},
		"k0s on 1.7":              {on{Distribution: simhost.K0s}, nil, "/etc/k0s/containerd.d/shoal-gvisor.toml"},
		"k0s on 2.x":              {on{Distribution: simhost.K0s, Version: "2.2.0"}, nil, "/etc/k0s/containerd.d/shoal-gvisor.toml"},
		"k0s, unmanaged":          {on{Distribution: simhost.K0s}, map[string]string{"/etc/k0s/containerd.toml": "version = 2\n"}, "/etc/k0s/containerd.toml"},
		"microk8s":                {on{Distribution: simhost.MicroK8s}, nil, "/var/snap/microk8s/current/args/containerd-template.toml"},
		"CRI-O":                   {on{Distribution: simhost.CRIO}, nil, "/etc/crio/crio.conf.d/99-shoal-gvisor.conf"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, test.options, test.files)
			original, handlers := n.tree(), n.Handlers()
			n.do(n.order(job.Check, "r1"))
			n.expect(n.order(job.Probe, "r1"), job.Unfit, "HandlerNotServed")
			assert.Equal(t, original, n.tree())

			assert.True(t, n.restarts(n.order(job.Install, "r1")))
			assert.Contains(t, n.read(test.edited), "/opt/shoal/gvisor/r1/")
			n.Reboot()
			assert.ElementsMatch(t, append([]string{"runsc"}, handlers...), n.Handlers())
			installed := n.tree()
			n.do(n.order(job.Probe, "r1"))
			assert.False(t, n.restarts(n.order(job.Install, "r1")))
			assert.Equal(t, installed, n.tree())

			n.do(n.order(job.Install, "r2"))
			assert.NotContains(t, n.read(test.edited), "/r1/")
			n.do(n.order(job.Uninstall, ""))
			assert.False(t, n.restarts(n.order(job.Uninstall, "")))
			assert.Equal(t, original, n.tree())
			assert.Equal(t, handlers, n.Handlers())
			assert.Equal(t, 3, n.Restarts())
			assert.Empty(t, n.Units())
		})
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	handler := func(handler v1alpha1.Handler) func(*node, *job.Order) {
		handler.Name = "runsc"
		return func(_ *node, order *job.Order) { order.Handlers = []v1alpha1.Handler{handler} }
	}
	configured := func(text string) func(*node, *job.Order) {
		return func(n *node, _ *job.Order) { write(n.t, n.Path(config), text) }
	}
	shipped := func(text string) func(*node, *job.Order) {
		return func(n *node, _ *job.Order) { write(n.t, n.agent.Bundle+"/"+shim, text) }
	}
	foreign, err := binary.Append(nil, binary.LittleEndian, elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Machine: uint16(elf.EM_SPARCV9)})
	require.NoError(t, err)
	for name, test := range map[string]struct {
		arrange        func(*node, *job.Order)
		result         job.Result
		reason, saying string
	}{
		"no KVM":             {func(_ *node, o *job.Order) { o.Host.RequireKVM = true }, job.Unfit, "NoKVM", "/dev/kvm"},
		"Docker":             {func(_ *node, o *job.Order) { o.Runtime = "docker://28.0.1" }, job.Unfit, "UnsupportedRuntime", "docker"},
		"another runtime":    {func(_ *node, o *job.Order) { o.Runtime = "cri-o://1.34.1" }, job.Unfit, "RuntimeNotFound", "crio.service"},
		"no such configPath": {func(_ *node, o *job.Order) { o.Host.ConfigPath = "/etc/x.toml" }, job.Unfit, "ConfigNotFound", "/etc/x.toml"},
		"no systemd":         {func(n *node, _ *job.Order) { _ = os.Remove(n.Path("/run/systemd/private")) }, job.Unfit, "NoSystemd", "systemd"},
		"future version":     {configured("version = 9\n"), job.Unfit, "UnknownConfigVersion", "version 9"},
		"mixed versions":     {configured("[plugins.cri]\n" + runcV2), job.Unfit, "UnknownConfigVersion", "set version = 2"},
		"Docker's config":    {configured("disabled_plugins = ['cri']\n"), job.Unfit, "InvalidConfig", "disabled_plugins"},
		"broken config":      {configured("version = 3\n[oops\n"), job.Unfit, "InvalidConfig", "line 2"},
		"missing import":     {configured("version = 3\nimports = ['gone.toml']"), job.Unfit, "InvalidConfig", "gone.toml"},
		"BOM on 2.x":         {configured("\ufeffversion = 3\n"), job.Unfit, "InvalidConfig", "byte order mark"},
		"admin's handler":    {configured("version = 2\n" + strings.Replace(runcV2, ".runc]", ".runsc]", 1)), job.Unfit, "HandlerExists", config},
		"inline table":       {configured("version = 3\nplugins = {}\n"), job.Unfit, "ConfigNotEditable", config},
		"half a block":       {configured("version = 3\n# BEGIN shoal gvisor\n"), job.Unfit, "ConfigNotEditable", "END shoal gvisor"},
		"other architecture": {shipped(string(foreign)), job.Unfit, "WrongArchitecture", "SPARC"},
		"not a program":      {shipped("<html>404"), job.Undone, "InvalidBundle", shim},
		"missing shim":       {handler(v1alpha1.Handler{Shim: "containerd-shim-gone-v1"}), job.Undone, "InvalidBundle", "gone"},
		"no bundle":          {func(n *node, _ *job.Order) { n.agent.Bundle += "-gone" }, job.Undone, "InvalidBundle", "payload.path"},
		"misspelt option":    {handler(v1alpha1.Handler{Binary: "runsc", Options: options(`{"SystemdCgroups":true}`)}), job.Undone, "InvalidHandler", "SystemdCgroups"},
		"mistyped option":    {handler(v1alpha1.Handler{Binary: "runsc", Options: options(`{"SystemdCgroup":"yes"}`)}), job.Undone, "InvalidHandler", "SystemdCgroup"},
		"null option":        {handler(v1alpha1.Handler{Shim: shim, Options: options(`{"a":{"b":null}}`)}), job.Undone, "InvalidHandler", "options.a.b"},
		"broken shim config": {handler(v1alpha1.Handler{Shim: shim, Config: "[oops"}), job.Undone, "InvalidHandler", "config"},
		"path as a name":     {func(_ *node, o *job.Order) { o.Rollout = "../../etc" }, job.Undone, "InvalidOrder", "../../etc"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, simhost.Options{}, nil)
			order := n.order(job.Install, "r1")
			test.arrange(n, &order)
			original := n.tree()
			assert.Contains(t, n.expect(order, test.result, test.reason).Message, test.saying)
			if order.Action = job.Uninstall; test.reason != "InvalidOrder" {
				n.do(order)
			}
			assert.Equal(t, original, n.tree())
			assert.Zero(t, n.Restarts())
		})
	}
}

func TestHandlerSettingsReachTheRuntime(t *testing.T) {
	const awkward = `{{ .X }} \"'''\n# END shoal gvisor\n[x]`
	n := newNode(t, simhost.Options{Distribution: simhost.K3s}, nil)
	n.do(n.order(job.Install, "r1",
		v1alpha1.Handler{Name: "oci", Binary: "runsc"},
		v1alpha1.Handler{Name: "runsc", Shim: shim, Binary: "runsc", Config: "[runsc_config]\nx = '${BUNDLE}/x'\n"},
		v1alpha1.Handler{
			Name: "kata", Shim: "containerd-shim-kata-v2", Snapshotter: "erofs", PodAnnotations: []string{"io.kata.*"}, PrivilegedWithoutHostDevices: true,
			Options: options(`{"text":"` + awkward + `","n":3,"deep":{"a.b":["${BUNDLE}"]}}`),
		}))
	document, err := tomledit.Parse(n.read(rancherDir + "config.toml"))
	require.NoError(t, err)
	type table = tomledit.Table
	const dir = "/opt/shoal/gvisor/r1"
	handlers := tomledit.Get(document, "plugins", "io.containerd.cri.v1.runtime", "containerd", "runtimes")
	assert.Equal(t, table{"runtime_type": "io.containerd.runc.v2", "options": table{"BinaryName": dir + "/runsc", "SystemdCgroup": true}}, handlers["oci"])
	assert.Equal(t, table{"runtime_type": "io.containerd.runsc.v1", "runtime_path": dir + "/" + shim,
		"options": table{"TypeUrl": "io.containerd.runsc.v1.options", "ConfigPath": dir + "/.shoal/runsc.toml"}}, handlers["runsc"])
	assert.Equal(t, table{
		"runtime_type": "io.containerd.kata.v2", "runtime_path": dir + "/containerd-shim-kata-v2", "snapshotter": "erofs",
		"pod_annotations": []any{"io.kata.*"}, "privileged_without_host_devices": true,
		"options": table{"text": "{{ .X }} \"'''\n# END shoal gvisor\n[x]", "n": int64(3), "deep": table{"a.b": []any{dir}}},
	}, handlers["kata"])
	assert.Equal(t, table{"snapshotter": "erofs"}, tomledit.Get(document, "plugins", "io.containerd.cri.v1.images", "runtime_platforms", "kata"))
	assert.Equal(t, "binary_name = '"+dir+"/runsc'\n[runsc_config]\nx = '"+dir+"/x'\n", n.read(dir+"/.shoal/runsc.toml"))
}

func TestFieldsThatARuntimeLacksAreRefused(t *testing.T) {
	snapshotter := v1alpha1.Handler{Name: "x", Binary: "runsc", Snapshotter: "erofs"}
	for reason, options := range map[string]simhost.Options{"RuntimeTooOld": {Version: "1.6.20"}, "UnsupportedField": {Distribution: simhost.CRIO}} {
		n := newNode(t, options, nil)
		n.expect(n.order(job.Install, "r1", snapshotter), job.Unfit, reason)
	}
	n := newNode(t, simhost.Options{Distribution: simhost.MicroK8s}, nil)
	n.expect(n.order(job.Install, "r1", v1alpha1.Handler{Name: "x", Shim: shim, Options: options(`{"a":"${SNAP_DATA}"}`)}), job.Unfit, "UnsupportedField")
	n = newNode(t, simhost.Options{Distribution: simhost.CRIO, Version: "1.29.0"}, nil)
	n.expect(n.order(job.Install, "r1"), job.Unfit, "RuntimeTooOld")
}

func TestAUnitThatWouldKillThePodsIsNotRestarted(t *testing.T) {
	n := newNode(t, simhost.Options{KillMode: "control-group"}, nil)
	n.expect(n.order(job.Install, "r1"), job.Unfit, "RestartKillsPods")
	n.expect(n.stage(job.Install, "true", ""), job.Unfit, "RestartKillsPods")
	assert.Zero(t, n.Restarts())
}

func TestTheNodesStaleRuntimeVersionDoesNotMatter(t *testing.T) {
	n := newNode(t, simhost.Options{Version: "1.6.20", NoConfig: true}, nil)
	order := n.order(job.Install, "r1")
	order.Runtime = "containerd://Unknown"
	n.do(order)
}

func TestAbsoluteLinksStayOnTheNode(t *testing.T) {
	n := newNode(t, simhost.Options{}, map[string]string{"/var/opt/keep": "", "/srv/site.toml": "version = 3\n"})
	for name, target := range map[string]string{"/opt": "/var/opt", config: "/srv/site.toml"} {
		require.NoError(t, os.Remove(n.Path(name)))
		require.NoError(t, os.Symlink(target, filepath.Join(n.agent.HostRoot, name)))
	}
	require.NoError(t, os.Chmod(n.Path(config), 0o640))
	original := n.tree()
	order := n.order(job.Install, "r1")
	order.Host.ConfigPath = config
	n.do(order)
	assert.Equal(t, original[config], n.tree()[config], "still a link")
	assert.Regexp(t, "(?s)^-rw-r----- .*runsc", n.tree()["/srv/site.toml"])
	assert.Contains(t, n.tree(), "/var/opt/shoal/gvisor/r1/runsc")
	n.do(n.order(job.Uninstall, ""))
	assert.Equal(t, original, n.tree())
}

func TestAConfigThatTheRuntimeDoesNotReadIsUndone(t *testing.T) {
	n := newNode(t, simhost.Options{}, map[string]string{"/etc/other.toml": "version = 3\n"})
	original, order := n.tree(), n.order(job.Install, "r1")
	order.Host.ConfigPath = "/etc/other.toml"
	assert.Contains(t, n.expect(order, job.Undone, "HandlerNotServed").Message, "/etc/other.toml")
	assert.Equal(t, original, n.tree())
}

func TestTwoRolloutsShareANode(t *testing.T) {
	n := newNode(t, simhost.Options{Version: "1.6.20", NoConfig: true}, nil)
	original := n.tree()
	first, second := n.order(job.Install, "r1"), n.order(job.Install, "r1", v1alpha1.Handler{Name: "crun2", Binary: "runsc"})
	second.Rollout = "gvisor-2"
	var both sync.WaitGroup
	for _, order := range []job.Order{first, second} {
		both.Go(func() { assert.Equal(t, job.Done, n.agent.Run(t.Context(), order).Result) })
	}
	both.Wait()
	assert.Equal(t, []string{"crun2", "runc", "runsc"}, n.Handlers())
	thief := first
	thief.Rollout = "gvisor-2"
	n.expect(thief, job.Unfit, "HandlerExists")

	first.Action, second.Action = job.Uninstall, job.Uninstall
	n.do(first)
	assert.Equal(t, []string{"crun2", "runc"}, n.Handlers())
	n.do(second)
	assert.Equal(t, original, n.tree())
}

func TestRepair(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil)
	stock := n.read(config)
	n.do(n.order(job.Install, "r1"))
	installed, edited := n.tree(), n.read(config)
	for name, test := range map[string]struct {
		damage   func()
		restarts bool
	}{
		"a lost file":     {func() { _ = os.Remove(n.Path("/opt/shoal/gvisor/r1/runsc")) }, false},
		"a damaged file":  {func() { write(t, n.Path("/opt/shoal/gvisor/r1/runsc"), strings.ToUpper(goodShim)) }, false},
		"a wiped folder":  {func() { _ = os.RemoveAll(n.Path("/opt/shoal")) }, false},
		"a wiped config":  {func() { write(t, n.Path(config), stock); n.Reboot() }, true},
		"a config unread": {func() { write(t, n.Path(config), stock); n.Reboot(); write(t, n.Path(config), edited) }, true},
	} {
		test.damage()
		assert.Equal(t, test.restarts, n.restarts(n.order(job.Install, "r1")), name)
		assert.Equal(t, installed, n.tree(), name)
		assert.Contains(t, n.Handlers(), "runsc", name)
	}
}

func TestALiveSandboxKeepsItsHandler(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil)
	n.do(n.order(job.Install, "r1"))
	installed := n.tree()
	sandbox := simhost.Sandbox{ID: "a", Namespace: "shop", Name: "web", Handler: "runsc"}
	n.SetSandboxes(sandbox)
	assert.Contains(t, n.expect(n.order(job.Uninstall, ""), job.Busy, "SandboxesRunning").Message, "shop/web")
	n.expect(n.order(job.Install, "r2", v1alpha1.Handler{Name: "other", Binary: "runsc"}), job.Busy, "SandboxesRunning")
	assert.Equal(t, installed, n.tree())

	n.SetSandboxes()
	sneakIn := func() { n.SetSandboxes(sandbox) }
	n.onChange.Store(&sneakIn)
	n.expect(n.order(job.Uninstall, ""), job.Busy, "SandboxesRunning")
	assert.Contains(t, n.Handlers(), "runsc")

	sandbox.Stopped = true
	n.SetSandboxes(sandbox)
	n.do(n.order(job.Uninstall, ""))
}

func TestOnlyCurrentPreviousAndUsedVersionsStay(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil)
	upgrade := func(revision string, kept ...string) {
		t.Helper()
		n.do(n.order(job.Install, revision))
		assert.Equal(t, kept, n.revisions("gvisor"))
	}
	upgrade("r1", "r1")
	n.SetSandboxes(simhost.Sandbox{ID: "a", Handler: "runsc"}, simhost.Sandbox{ID: "b", Handler: "runc"})
	upgrade("r2", "r1", "r2")
	upgrade("r3", "r1", "r2", "r3")
	// A container that begins in the old sandbox runs the shim of its own day.
	n.SetSandboxes(simhost.Sandbox{ID: "a", Handler: "runsc", Containers: []string{"c"}})
	upgrade("r4", "r1", "r3", "r4")
	upgrade("r5", "r1", "r3", "r4", "r5")
	write(t, n.Path("/opt/shoal/gvisor/.state.json"), "damaged")
	upgrade("r6", "r1", "r3", "r4", "r5", "r6")
	n.SetSandboxes()
	upgrade("r7", "r6", "r7")
}

func TestPodsUnderTheDefaultHandlerKeepTheirVersion(t *testing.T) {
	n := newNode(t, simhost.Options{}, nil)
	n.do(n.order(job.Install, "r1"))
	write(t, n.Path(config), strings.Replace(n.read(config), `name = "runc"`, `name = "runsc"`, 1))
	require.NoError(t, n.Restart())
	n.SetSandboxes(simhost.Sandbox{ID: "a"})
	n.do(n.order(job.Install, "r2"))
	n.do(n.order(job.Install, "r3"))
	assert.Equal(t, []string{"r1", "r2", "r3"}, n.revisions("gvisor"))
}
