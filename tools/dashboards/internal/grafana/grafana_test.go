package grafana

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/shared/api/areas"
)

func TestANewAreaGetsADashboardAndJoinsTheOverview(t *testing.T) {
	files, err := Files(append(slices.Clone(areas.All), areas.Area{Name: "later", Title: "Later"}))
	require.NoError(t, err)
	assert.Contains(t, files["later.json"], `area=\"later\"`)
	assert.Contains(t, files["console/later.json"], `area=\"later\"`)
	assert.Contains(t, files["overview.json"], "|later")
	assert.NotContains(t, files, "observability.json")
}

func TestDashboardsFitGrafana(t *testing.T) {
	files, err := Files(areas.All)
	require.NoError(t, err)
	for _, b := range boards(areas.All) {
		var model struct {
			UID    string
			Panels []struct{ GridPos dashboard.GridPos }
		}
		require.NoError(t, json.Unmarshal([]byte(files[b.name+".json"]), &model))
		assert.LessOrEqual(t, len(model.UID), 40, "Grafana refuses a longer uid")
		require.Len(t, model.Panels, len(b.panels))
		for i, p := range model.Panels {
			assert.LessOrEqual(t, p.GridPos.X+p.GridPos.W, uint32(24), "%s: %s sticks out", b.name, b.panels[i].title)
		}
	}
}
