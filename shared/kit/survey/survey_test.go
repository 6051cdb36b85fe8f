package survey

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"shoal.dev/shared/api/areas"
	"shoal.dev/shared/kit"
)

func TestReadService(t *testing.T) {
	now := time.Unix(10_000, 0)
	ago := func(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }
	own := deployment{key: kit.Key{Namespace: "shoal", Name: "nova"}, created: ago(600), replicas: 1, ready: 1}
	namesake := deployment{key: kit.Key{Namespace: "tenant", Name: "nova"}, created: ago(10), replicas: 1}
	lease := func(namespace, holder string, age int) []*coordinationv1.Lease {
		return []*coordinationv1.Lease{{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "nova"},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(35)), RenewTime: new(metav1.NewMicroTime(ago(age)))},
		}}
	}
	for name, test := range map[string]struct {
		leases               []*coordinationv1.Lease
		running, handingOver bool
		until                time.Time
	}{
		"held":                     {leases: lease("shoal", "pod", 5), running: true, until: ago(-30)},
		"lapsed":                   {leases: lease("shoal", "pod", 45), until: ago(10)},
		"released":                 {leases: lease("shoal", "", 3), handingOver: true, until: ago(3)},
		"never started":            {until: own.created},
		"left by an older install": {leases: lease("shoal", "pod", 9000), until: own.created},
		"held by a namesake":       {leases: lease("tenant", "pod", 5), until: own.created},
	} {
		service := readService("nova", []deployment{namesake, own}, test.leases, now)
		assert.Equal(t, "shoal", service.Namespace, name)
		assert.Equal(t, test.running, service.Running, name)
		assert.Equal(t, test.running, service.Problem == "", name)
		assert.Equal(t, test.handingOver, service.HandingOver, name)
		assert.Equal(t, test.until, service.Until, name)
	}
	assert.False(t, readService("nova", nil, lease("shoal", "pod", 5), now).Installed, "a Lease outlives its chart")
}

func TestAStatusOfAnotherShapeCountsAsNone(t *testing.T) {
	for _, status := range []any{nil, "done", map[string]any{"conditions": "none"}, map[string]any{"conditions": []any{int64(1)}}} {
		for _, kind := range areas.Kinds() {
			object := ReadObject(kind, &unstructured.Unstructured{Object: map[string]any{"status": status}})
			assert.False(t, object.Observed())
			assert.Equal(t, kit.StateWaiting, object.Outcome().State)
		}
	}
}
