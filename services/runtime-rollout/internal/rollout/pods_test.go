package rollout

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"shoal.dev/services/runtime-rollout/internal/nodepod"
	"shoal.dev/services/runtime-rollout/internal/plan"
	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/shared/kit"
)

// A real server's watch is seldom late enough to show this.
func TestADeletedPodKeepsItsNodeUntilTheWatchTells(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		response.Header().Set("Content-Type", "application/json")
		switch query := request.URL.Query(); {
		case query.Has("sendInitialEvents"):
			response.WriteHeader(http.StatusBadRequest)
		case query.Has("watch"):
			<-request.Context().Done()
		case request.Method == http.MethodGet:
			assert.NoError(t, json.NewEncoder(response).Encode(corev1.PodList{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: metav1.ListMeta{ResourceVersion: "5"},
				Items: []corev1.Pod{{
					ObjectMeta: metav1.ObjectMeta{Namespace: "nodes", Name: "pod", ResourceVersion: "5", Labels: map[string]string{v1alpha1.RolloutLabel: "r"}},
					Spec:       corev1.PodSpec{NodeName: "node"},
					Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}},
				}},
			}))
		}
	}))
	t.Cleanup(server.Close)
	api, err := kit.Connect(&rest.Config{Host: server.URL}, Service)
	require.NoError(t, err)
	service, err := kit.NewService(t.Context(), api, "")
	require.NoError(t, err)
	c := &controller{settings: nodepod.Settings{Namespace: "nodes"}, podAPI: kit.NewClient[*corev1.Pod](api, "pods")}
	c.pods = kit.WatchAs(service, c.podAPI, kit.Filter{}, c.nodePodOf)
	require.NoError(t, service.Start(t.Context()))

	require.NoError(t, c.deletePod(t.Context(), c.pods.List()[0].Pod, c.podAPI.Delete))
	assert.Equal(t, &plan.Pod{Name: "pod", Node: "node", Rollout: "r", State: plan.PodRunning, Terminating: true}, c.pods.List()[0].Pod)
}

func TestADrainSparesTheController(t *testing.T) {
	for service, want := range map[string]bool{Service: false, "metrics": true} {
		_, leaves := occupantOf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.ServiceLabel: service}}})
		assert.Equal(t, want, leaves, service)
	}
}
