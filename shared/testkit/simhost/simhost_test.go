package simhost

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARestartReadsTheConfigAsContainerdDoes(t *testing.T) {
	const handler = "[plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.x]\nruntime_type = 'a.b'\n"
	for name, test := range map[string]struct {
		version, config, fault string
		handlers               []string
	}{
		"2.x keeps runc":         {"2.1.4", "version = 2\n" + handler, "", []string{"runc", "x"}},
		"1.x loses runc":         {"1.6.20", "version = 2\n" + handler, "default runtime", nil},
		"the old table in 3":     {"2.1.4", "version = 3\n" + handler, "", []string{"runc"}},
		"a version too new":      {"1.7.0", "version = 3\n", "too new", nil},
		"a table twice":          {"2.1.4", "version = 2\n" + handler + handler, "already exists", nil},
		"a missing import":       {"2.1.4", "version = 3\nimports = ['gone.toml']", "gone.toml", nil},
		"a missing base spec":    {"2.1.4", "version = 2\n" + handler + "base_runtime_spec = '/gone'", "base spec", nil},
		"a value of a bad type":  {"2.1.4", "version = 2\n" + handler + "pod_annotations = 1", "CRI plugin", nil},
		"a byte order mark in 1": {"1.6.20", "\ufeffversion = 2\n", "", []string{"runc"}},
	} {
		t.Run(name, func(t *testing.T) {
			host, err := Start(t.TempDir(), Options{Version: test.version})
			require.NoError(t, err)
			defer host.Close()
			require.True(t, host.Running())
			require.NoError(t, os.WriteFile(host.ConfigFile(), []byte(test.config), 0o600))
			_ = host.Restart()
			assert.Equal(t, test.handlers, host.Handlers())
			if test.fault != "" {
				assert.ErrorContains(t, host.Fault(), test.fault)
			}
		})
	}
}

func TestAUnitCannotNameTheRealMachine(t *testing.T) {
	host, err := Start(t.TempDir(), Options{})
	require.NoError(t, err)
	defer host.Close()
	require.NoError(t, host.write(unitDir+"/x.service", "[Service]\nExecStart=/opt/absent --host-root=/\n"))
	assert.ErrorContains(t, host.startService("x.service"), "absolute path")
}
