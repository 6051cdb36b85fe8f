package translate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/api/ccruntime"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/adapter"
	"shoal.dev/shared/kit/katadeploy"
	"shoal.dev/shared/testkit/crdcheck"
)

const release = "quay.io/kata-containers/kata-deploy:"

func example(t *testing.T, name string, changes ...func(*ccruntime.Config)) (object *ccruntime.CcRuntime) {
	text, err := os.ReadFile("../examples/" + name + ".yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict(text, &object))
	for _, change := range changes {
		change(&object.Spec.Config)
	}
	return object
}

func translated(t *testing.T, object *ccruntime.CcRuntime) *v1alpha1.RuntimeRolloutSpec {
	spec, err := Rollout(object)
	require.NoError(t, err)
	return &spec
}

func withImage(image string) func(*ccruntime.Config) {
	return func(c *ccruntime.Config) { c.PayloadImage = image }
}

func withEnv(name, value string) func(*ccruntime.Config) {
	return func(c *ccruntime.Config) {
		c.EnvironmentVariables = append(c.EnvironmentVariables, corev1.EnvVar{Name: name, Value: value})
	}
}

func commandLines(stages []v1alpha1.Stage) (lines []string) {
	for _, stage := range stages {
		for _, command := range stage.Run {
			lines = append(lines, strings.Join(command.Command, " "))
		}
	}
	return lines
}

func upstream(t *testing.T, path string) string {
	if os.Getenv("SHOAL_UPSTREAM") == "" {
		t.Skip("SHOAL_UPSTREAM is not set")
	}
	return filepath.Join(os.Getenv("SHOAL_UPSTREAM"), "coco", path)
}

func TestCRDAcceptsAllThatTheOriginalDoes(t *testing.T) {
	crdcheck.AssertSuperset(t, crdcheck.Read(t, upstream(t, "crds/confidentialcontainers.org_ccruntimes.yaml")),
		crdcheck.Read(t, "../../../charts/cc-runtime/templates/crds/ccruntimes.confidentialcontainers.org.yaml"))
}

func TestClassesHaveKataDeploysOverhead(t *testing.T) {
	text, err := os.ReadFile(upstream(t, "samples/kata-runtimeclasses-3.23.0.yaml"))
	require.NoError(t, err)
	documents := strings.Split(string(text), "---\n")[1:]
	require.NotEmpty(t, documents)
	for _, document := range documents {
		var want nodev1.RuntimeClass
		require.NoError(t, yaml.Unmarshal([]byte(document), &want))
		class := translated(t, example(t, "hooks", func(c *ccruntime.Config) {
			c.RuntimeClasses, c.DefaultRuntimeClassName = []ccruntime.RuntimeClass{{Name: want.Name}}, ""
		})).RuntimeClasses[0]
		assert.Equal(t, want.Handler, class.Handler)
		assert.Equal(t, kit.Hash(want.Overhead.PodFixed), kit.Hash(class.Overhead), want.Name)
	}
}

// A failure here means that upgrading Shoal would reinstall users' nodes.
func TestRevisionsDontDependOnShoalsVersion(t *testing.T) {
	got := map[string]string{}
	for _, version := range []string{"3.23.0", "3.29.0", "4.1.0"} {
		got[version] = kit.Hash(translated(t, example(t, "hooks", withImage(release+version))).Runtime)
	}
	assert.Equal(t, map[string]string{"3.23.0": "0aa1d298fd", "3.29.0": "a0ef8edb95", "4.1.0": "6edb4f9095"}, got)
}

func TestEntryPointFollowsTheRelease(t *testing.T) {
	const binary = katadeploy.Binary
	for image, want := range map[string][]string{
		release + "3.25.0":                       {katadeploy.Script + " install"},
		"registry.example:5000/kata-deploy:3.26": {binary + " install"},
		release + "4.0.0@sha256:abc":             {binary + " install"},
		release + "4.1.0":                        {binary + " install-stage-host-check", binary + " install-stage-artifacts", binary + " install-stage-cri"},
		release + "latest":                       {katadeploy.Script + " install"},
		"registry.example/my-payload:5.0.0":      {katadeploy.Script + " install"},
	} {
		assert.Equal(t, want, commandLines(translated(t, example(t, "hooks", withImage(image))).Commands.Install[1:]), image)
	}
}

func TestEnvironmentSuitsEveryRelease(t *testing.T) {
	spec := translated(t, example(t, "hooks", withImage(release+"4.1.0"),
		withEnv("CREATE_RUNTIMECLASSES", "true"), withEnv("DEBUG", "true"), withEnv("SHIMS_S390X", "qemu"), withEnv("ALLOWED_HYPERVISOR_ANNOTATIONS", "kernel")))
	env := map[string]string{}
	for _, variable := range spec.Commands.Install[1].Env {
		assert.NotContains(t, env, variable.Name)
		env[variable.Name] = variable.Value
	}
	assert.Subset(t, env, map[string]string{
		"SHIMS": "qemu qemu-coco-dev", "SHIMS_AARCH64": "qemu qemu-coco-dev", "SHIMS_S390X": "qemu", "DEFAULT_SHIM_X86_64": "qemu",
		"SNAPSHOTTER_HANDLER_MAPPING_X86_64": "qemu-coco-dev:nydus", "PULL_TYPE_MAPPING": "qemu-coco-dev:guest-pull",
		"ALLOWED_HYPERVISOR_ANNOTATIONS_X86_64": "kernel", "EXPERIMENTAL_SETUP_SNAPSHOTTER": "nydus", "DEBUG": "true", "CREATE_RUNTIMECLASSES": "false",
	})
}

func TestOnlyAUsersOwnCleanupIsRun(t *testing.T) {
	noHook := func(c *ccruntime.Config) { c.PostUninstall.Image = "" }
	assert.Equal(t, []string{katadeploy.Script + " cleanup"}, commandLines(translated(t, example(t, "hooks", noHook)).Commands.Uninstall))
	own := example(t, "hooks", noHook, func(c *ccruntime.Config) { c.CleanupCmd = []string{"/tidy", "up"} })
	assert.Equal(t, []string{katadeploy.Script + " cleanup", "/tidy up"}, commandLines(translated(t, own).Commands.Uninstall))
}

func TestPastedSpacesChangeNothing(t *testing.T) {
	assert.Equal(t, translated(t, example(t, "hooks")), translated(t, example(t, "hooks", func(c *ccruntime.Config) {
		c.PayloadImage += "\r\n"
		c.RuntimeClasses[1].Snapshotter, c.DefaultRuntimeClassName = " nydus", "kata-qemu "
	})))
}

func TestKVMIsRequiredOnlyWhereSurelyNeeded(t *testing.T) {
	assert.True(t, translated(t, example(t, "hooks")).Host.RequireKVM)
	assert.False(t, translated(t, example(t, "hooks", withImage("registry.example/own:1"))).Host.RequireKVM)
	assert.False(t, translated(t, example(t, "hooks", func(c *ccruntime.Config) { c.RuntimeClasses[1].Name = "kata-remote" })).Host.RequireKVM)
	waived := example(t, "hooks")
	waived.Spec.RequireKVM = new(false)
	assert.False(t, translated(t, waived).Host.RequireKVM)
}

func TestFieldsThatCantBeHonouredAreRefused(t *testing.T) {
	for want, change := range map[string]func(*ccruntime.Config){
		"spec.config.payloadImage: Required":                withImage(" "),
		"spec.config.payloadImage: Invalid":                 withImage("quay.io/kata deploy"),
		"spec.config.installType: Unsupported":              func(c *ccruntime.Config) { c.InstallType = "osnative" },
		"spec.config.guestKernelImage: Forbidden":           func(c *ccruntime.Config) { c.GuestKernelImage = "kernel:1" },
		"spec.config.imagePullPolicy: Unsupported":          func(c *ccruntime.Config) { c.ImagePullPolicy = "always" },
		"spec.config.uninstallCmd: Required":                func(c *ccruntime.Config) { c.UninstallCmd = nil },
		"spec.config.installCmd[0]: Invalid":                func(c *ccruntime.Config) { c.InstallCmd = []string{"/deploy.sh install"} },
		"spec.config.installDoneLabel: Required":            func(c *ccruntime.Config) { c.InstallDoneLabel = nil },
		"spec.config.uninstallDoneLabel: Too many":          func(c *ccruntime.Config) { c.UninstallDoneLabel["other"] = "true" },
		"spec.config.runtimeClasses: Required":              func(c *ccruntime.Config) { c.RuntimeClasses = nil },
		"spec.config.runtimeClasses: Too many":              func(c *ccruntime.Config) { c.RuntimeClasses = make([]ccruntime.RuntimeClass, 33) },
		"spec.config.runtimeClasses[1].name: Duplicate":     func(c *ccruntime.Config) { c.RuntimeClasses[1].Name = "kata-qemu" },
		"spec.config.runtimeClasses[1].name: Invalid":       func(c *ccruntime.Config) { c.RuntimeClasses[1].Name = "kata-qemu fc" },
		"spec.config.runtimeClasses[0].snapshotter: Invali": func(c *ccruntime.Config) { c.RuntimeClasses[0].Snapshotter = "nydus,fc:devmapper" },
		"spec.config.defaultRuntimeClassName: Invalid":      func(c *ccruntime.Config) { c.DefaultRuntimeClassName = "qemu" },
		"spec.config.preInstall.volumeMounts[0].name: Inva": func(c *ccruntime.Config) { c.PreInstall.Volumes = nil },
	} {
		_, err := Rollout(example(t, "hooks", change))
		assert.ErrorContains(t, err, want)
	}
	_, err := Rollout(&ccruntime.CcRuntime{})
	assert.ErrorContains(t, err, "spec: Required")
}

func TestOverlap(t *testing.T) {
	on := func(selector string, changes ...func(*ccruntime.Config)) *v1alpha1.RuntimeRolloutSpec {
		object := example(t, "hooks", changes...)
		var err error
		object.Spec.NodeSelector, err = metav1.ParseToLabelSelector(selector)
		require.NoError(t, err)
		return translated(t, object)
	}
	assert.True(t, adapter.Overlap(on("pool=a"), on("zone=b")))
	assert.True(t, adapter.Overlap(on("pool in (a,b)"), on("pool=b")))
	assert.False(t, adapter.Overlap(on("pool=a"), on("pool=b")))
	assert.False(t, adapter.Overlap(on("pool notin (a)"), on("pool=a")))
	otherLabel := func(c *ccruntime.Config) { c.InstallDoneLabel = map[string]string{"other": "true"} }
	otherProgram := func(c *ccruntime.Config) { c.InstallCmd = []string{"/install"} }
	assert.True(t, adapter.Overlap(on("pool=a"), on("pool=a", otherLabel)), "kata-deploy installs to one place, whatever its label")
	assert.True(t, adapter.Overlap(on("pool=a"), on("pool=a", otherProgram)))
	assert.False(t, adapter.Overlap(on("pool=a"), on("pool=a", otherLabel, otherProgram)))

	suffixed := on("pool=a", withEnv("MULTI_INSTALL_SUFFIX", "next"))
	assert.False(t, adapter.Overlap(on("pool=a"), suffixed))
	assert.Equal(t, []string{"kata-qemu-next", "kata-qemu-coco-dev-next"}, suffixed.HandlerNames())
	assert.Len(t, suffixed.RuntimeClasses, 2, "the alias belongs to the plain installation")
}
