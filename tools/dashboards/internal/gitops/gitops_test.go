package gitops

import (
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"

	"shoal.dev/shared/api/areas"
)

func TestHealth(t *testing.T) {
	kinds := []areas.Kind{{Group: "shoal.dev", Version: "v1alpha1", Kind: "RuntimeRollout"}}
	script := ArgoCD(kinds)["data"].(map[string]string)["resource.customizations.health.shoal.dev_RuntimeRollout"]
	check := Flux(kinds)["spec"]["healthCheckExprs"][0]
	assert.Equal(t, "shoal.dev/v1alpha1", check.APIVersion)

	const ready, unready = `{type: Ready, status: "True", message: why}`, `{type: Ready, status: "False", message: why}`
	const stalled, unseen = `{type: Stalled, status: "True", message: why}`, "not yet seen"
	for name, test := range map[string]struct{ status, argo, message, flux string }{
		"no status":           {`null`, "Progressing", unseen, ""},
		"default status":      {`{observedGeneration: -1}`, "Progressing", unseen, "inProgress"},
		"the original's":      {`{conditions: [{type: InProgress, status: "False"}]}`, "Progressing", unseen, "inProgress"},
		"ready for old spec":  {`{observedGeneration: 1, conditions: [` + ready + `]}`, "Progressing", unseen, "inProgress"},
		"stalled on old spec": {`{observedGeneration: 1, conditions: [` + unready + `, ` + stalled + `]}`, "Progressing", unseen, "inProgress"},
		"ready":               {`{observedGeneration: 2, conditions: [` + ready + `]}`, "Healthy", "why", "current"},
		"busy":                {`{observedGeneration: 2, conditions: [` + unready + `, {type: Reconciling, status: "True"}]}`, "Progressing", "why", "inProgress"},
		"paused":              {`{observedGeneration: 2, conditions: [{type: Ready, status: "False", reason: Paused, message: why}]}`, "Suspended", "why", "inProgress"},
		"stalled":             {`{observedGeneration: 2, conditions: [` + unready + `, ` + stalled + `]}`, "Degraded", "why", "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			var object map[string]any
			require.NoError(t, yaml.Unmarshal([]byte("{metadata: {generation: 2}, status: "+test.status+"}"), &object))
			status, message := askArgoCD(t, script, object)
			assert.Equal(t, test.argo, status)
			assert.Contains(t, message, test.message)
			if test.flux != "" {
				assert.Equal(t, test.flux, askFlux(t, check, object))
			}
		})
	}
}

// askArgoCD opens only libraries that Argo CD does too, which leaves out string.
func askArgoCD(t *testing.T, script string, object map[string]any) (status, message string) {
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	lua.OpenTable(vm)
	vm.SetGlobal("obj", toLua(vm, object))
	require.NoError(t, vm.DoString(script))
	health := vm.Get(-1).(*lua.LTable)
	return health.RawGetString("status").String(), health.RawGetString("message").String()
}

func toLua(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case float64:
		return lua.LNumber(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(vm, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(vm, item))
		}
	default:
		return lua.LNil
	}
	return table
}

func askFlux(t *testing.T, check FluxCheck, object map[string]any) string {
	env, err := cel.NewEnv()
	require.NoError(t, err)
	for _, step := range [][2]string{{"inProgress", check.InProgress}, {"failed", check.Failed}, {"current", check.Current}} {
		parsed, issues := env.Parse(step[1])
		require.NoError(t, issues.Err())
		program, err := env.Program(parsed)
		require.NoError(t, err)
		result, _, err := program.Eval(object)
		require.NoError(t, err)
		if result.Value().(bool) {
			return step[0]
		}
	}
	return "inProgress"
}
