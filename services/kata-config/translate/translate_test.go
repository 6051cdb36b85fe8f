package translate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"shoal.dev/shared/api/kataconfig"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
	"shoal.dev/shared/kit/katadeploy"
)

const shipped = "quay.io/kata-containers/kata-deploy:4.1.0"

var (
	worker            = labels.Set{v1alpha1.RoleLabel("worker"): ""}
	master            = labels.Set{v1alpha1.RoleLabel("master"): ""}
	schedulableMaster = labels.Merge(worker, master)
)

func gates(mode v1alpha1.DeploymentMode, layered string) *v1alpha1.FeatureSet {
	return &v1alpha1.FeatureSet{Gates: []v1alpha1.Gate{
		{Name: v1alpha1.GateDeploymentMode, Value: string(mode)}, {Name: v1alpha1.GateLayeredImageDeployment, Value: layered},
	}}
}

func node(set labels.Set) func(labels.Selector) []string {
	return func(selector labels.Selector) []string {
		if selector.Matches(set) {
			return []string{"node-1"}
		}
		return nil
	}
}

func openShift() Facts {
	return Facts{DefaultImage: shipped, Gates: gates(v1alpha1.DeploymentDaemonSetFallback, "false"), MachineConfigAPI: true, NodesMatching: node(worker)}
}

func layered(f *Facts, data map[string]string) {
	f.Gates, f.LayeredImage = gates(v1alpha1.DeploymentMachineConfig, "true"), &corev1.ConfigMap{Data: data}
}

func translated(t *testing.T, object *kataconfig.KataConfig, facts Facts) v1alpha1.RuntimeRolloutSpec {
	t.Helper()
	spec, obstacle := Rollout(object, facts)
	require.Nil(t, obstacle)
	return spec
}

func TestPool(t *testing.T) {
	for name, test := range map[string]struct {
		noWorkers bool
		node      labels.Set
		pool      string
	}{
		"workers":                          {false, worker, Pool},
		"workers and a schedulable master": {false, schedulableMaster, Pool},
		"converged":                        {true, schedulableMaster, "master"},
		"workers scaled to zero":           {true, master, Pool},
	} {
		facts := openShift()
		facts.NoWorkers, facts.NodesMatching = test.noWorkers, node(test.node)
		assert.Equal(t, test.pool, translated(t, &kataconfig.KataConfig{}, facts).MachineConfig.Pool, name)
	}
}

func TestWorkersWhereNodesHaveNoRole(t *testing.T) {
	facts := openShift()
	facts.MachineConfigAPI = false
	selects := func(cluster, candidate labels.Set) bool {
		facts.NodesMatching = node(cluster)
		facts.Rollout = new(translated(t, &kataconfig.KataConfig{}, facts))
		selector, err := metav1.LabelSelectorAsSelector(facts.Rollout.NodeSelector)
		require.NoError(t, err)
		return selector.Matches(candidate)
	}
	assert.True(t, selects(nil, nil))
	assert.False(t, selects(nil, master))
	assert.True(t, selects(worker, nil), "giving one node the role deselects no other")
	assert.True(t, selects(schedulableMaster, schedulableMaster), "a cluster of one node is given the role")
	assert.False(t, selects(nil, nil), "the role counts from then on")
}

func TestWhatIsInstalledStays(t *testing.T) {
	starts := map[string]func(*Facts){
		"extension": func(*Facts) {},
		"converged": func(f *Facts) { f.NoWorkers, f.NodesMatching = true, node(schedulableMaster) },
		"image":     func(f *Facts) { layered(f, map[string]string{"osImageURL": "registry.example.com/os:1"}) },
		"node pods": func(f *Facts) { f.MachineConfigAPI = false },
		"OKD":       func(f *Facts) { f.Extension = "kata-containers" },
	}
	changes := map[string]func(*Facts){
		"nothing":         func(*Facts) {},
		"no gates":        func(f *Facts) { f.Gates = nil },
		"other gates":     func(f *Facts) { f.Gates = gates(v1alpha1.DeploymentDaemonSet, "true") },
		"another default": func(f *Facts) { f.DefaultImage = "quay.io/kata-containers/kata-deploy:5.0.0" },
		"no workers":      func(f *Facts) { f.NoWorkers, f.NodesMatching = true, node(schedulableMaster) },
		"no API":          func(f *Facts) { f.MachineConfigAPI = false },
	}
	for start, setUp := range starts {
		first := openShift()
		setUp(&first)
		installed := translated(t, &kataconfig.KataConfig{}, first)
		for change, apply := range changes {
			later := openShift()
			later.Rollout = installed.DeepCopy()
			apply(&later)
			assert.Equal(t, installed, translated(t, &kataconfig.KataConfig{}, later), "%s, then %s", start, change)
		}
	}
}

// The original deletes its MachineConfig first, and its pool last.
func TestNoGateHoldsUpTheRemovalOfAPool(t *testing.T) {
	for _, set := range []*v1alpha1.FeatureSet{nil, gates(v1alpha1.DeploymentMachineConfig, "true"), gates(v1alpha1.DeploymentDaemonSet, "false")} {
		facts := openShift()
		facts.Gates = set
		spec, obstacle := Removal(facts)
		require.Nil(t, obstacle)
		require.NotNil(t, spec.MachineConfig)
		assert.Equal(t, Pool, spec.MachineConfig.Pool)
		assert.True(t, spec.Strategy.Paused)
	}
}

// A change to one of these hashes would reinstall users' nodes when Shoal is upgraded.
func TestRevisionsDontChange(t *testing.T) {
	facts := openShift()
	assert.Equal(t, "8ed5245a31", kit.Hash(translated(t, &kataconfig.KataConfig{}, facts).Runtime))
	facts.MachineConfigAPI = false
	assert.Equal(t, "27a24f5972", kit.Hash(translated(t, &kataconfig.KataConfig{}, facts).Runtime))
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	facts := openShift()
	layered(&facts, map[string]string{"osImageURL": "\uFEFF registry.example.com/os:1\r\n", "kernelArguments": "\uFEFFa=1\r\n\tb  c=2 "})
	config := translated(t, &kataconfig.KataConfig{Spec: kataconfig.Spec{LogLevel: " Warning\n"}}, facts).MachineConfig
	assert.Equal(t, "registry.example.com/os:1", config.OSImageURL)
	assert.Equal(t, []string{"a=1", "b", "c=2"}, config.KernelArguments)
	assert.Equal(t, "warn", config.Logging.Level)
}

func TestObstacles(t *testing.T) {
	withoutAPI := func(_ *kataconfig.KataConfig, f *Facts) { f.MachineConfigAPI = false }
	for text, change := range map[string]func(*kataconfig.KataConfig, *Facts){
		"spec.kataConfigPoolSelector.matchExpressions[0].operator": func(o *kataconfig.KataConfig, _ *Facts) {
			o.Spec.KataConfigPoolSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "in"}}}
		},
		"has no machine-config operator": func(_ *kataconfig.KataConfig, f *Facts) {
			f.Gates, f.MachineConfigAPI = gates(v1alpha1.DeploymentMachineConfig, "false"), false
		},
		"the key osImageURL must hold": func(_ *kataconfig.KataConfig, f *Facts) { layered(f, map[string]string{"osImageUrl": "a"}) },
		"would reboot the nodes: set osImageURL to old": func(_ *kataconfig.KataConfig, f *Facts) {
			layered(f, map[string]string{"osImageURL": "new"})
			f.FoundConfig = &v1alpha1.MachineConfig{Name: ImageConfig, Pool: Pool, OSImageURL: "old"}
		},
		"doesn't list the gate layeredImageDeployment": func(_ *kataconfig.KataConfig, f *Facts) {
			f.Gates, f.FoundConfig = nil, &v1alpha1.MachineConfig{Name: ImageConfig, Pool: Pool, OSImageURL: "old"}
		},
		"no node has the label " + kataconfig.EligibleLabel: func(o *kataconfig.KataConfig, f *Facts) {
			o.Spec.CheckNodeEligibility, f.NoWorkers, f.NodesMatching = true, true, node(schedulableMaster)
		},
		"has no effect with the machine-config operator": func(o *kataconfig.KataConfig, _ *Facts) {
			o.Annotations = map[string]string{kataconfig.PayloadImageAnnotation: shipped}
		},
		"must be kata-deploy 4.1 or newer": func(o *kataconfig.KataConfig, f *Facts) {
			withoutAPI(o, f)
			o.Annotations = map[string]string{kataconfig.PayloadImageAnnotation: "quay.io/kata-containers/kata-deploy:latest"}
		},
		"kata-deploy can't set error": func(o *kataconfig.KataConfig, f *Facts) {
			withoutAPI(o, f)
			o.Spec.LogLevel = "error"
		},
		"another kata-deploy has installed node-1": func(o *kataconfig.KataConfig, f *Facts) {
			withoutAPI(o, f)
			f.NodesMatching = node(labels.Merge(worker, labels.Set{katadeploy.Label: "true"}))
		},
		"node-1 got Kata from RuntimeRollout restored-later": func(_ *kataconfig.KataConfig, f *Facts) {
			f.RolloutName, f.NodesMatching = "restored-later", node(labels.Set{v1alpha1.RevisionLabelPrefix + "restored-later": "8ed5245a31"})
		},
		"belongs to RuntimeRollout kataconfig-first": func(_ *kataconfig.KataConfig, f *Facts) {
			f.RolloutName, f.ConfigOwner, f.FoundConfig = "kataconfig-a-copy", "kataconfig-first", &v1alpha1.MachineConfig{Name: ExtensionConfig, Pool: Pool}
		},
		"has no container kata-install": func(_ *kataconfig.KataConfig, f *Facts) { f.FoundInstaller = &corev1.PodSpec{} },
	} {
		object, facts := &kataconfig.KataConfig{}, openShift()
		change(object, &facts)
		if _, obstacle := Rollout(object, facts); assert.NotNil(t, obstacle, text) {
			assert.Contains(t, obstacle.Error(), text)
		}
	}
}
