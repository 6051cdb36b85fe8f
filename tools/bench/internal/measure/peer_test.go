package measure

import (
	"context"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shoal.dev/shared/testkit"
	"shoal.dev/shared/testkit/programs"
)

// kubectl plays the peer: like an operator, it finds its credentials either way, and watches.
func TestPeer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("measuring needs /proc")
	}
	c := testkit.Start(t, testkit.Options{})
	kubectl, err := programs.Path(t.Context(), "kubectl")
	require.NoError(t, err)
	var out strings.Builder
	bench := &Bench{Out: &out, Peers: map[string]string{"watcher": kubectl}}
	require.NoError(t, bench.Begin())
	peer := Peer{Name: "watcher", Namespace: "peer", Args: []string{"get", "secrets", "--all-namespaces", "--watch"}}

	t.Run("is measured apart from others", func(t *testing.T) {
		require.NoError(t, bench.WithPeer(c.Context(), c.Cluster, peer, func(ctx context.Context, subject Subject) error {
			result, err := bench.Phase(ctx, c.Cluster, subject, "clutter", func() error { return AddClutter(ctx, c.Cluster, 20) })
			assert.Empty(t, result.Requests.Writes())
			assert.Positive(t, result.SettledMiB)
			return err
		}))
		assert.Contains(t, out.String(), "watcher (peer), clutter")
		assert.Len(t, c.Requests().Verb("create").To("secrets"), 20)
	})
	t.Run("gets a pod's credentials", func(t *testing.T) {
		if err := exec.Command("unshare", "--map-root-user", "--mount", "true").Run(); err != nil {
			t.Skip("no user namespaces:", err)
		}
		inCluster, watched := peer, false
		inCluster.InCluster = true
		require.NoError(t, bench.WithPeer(c.Context(), c.Cluster, inCluster, func(context.Context, Subject) error { watched = true; return nil }))
		assert.True(t, watched)
	})
	t.Run("that exits is an error with its log", func(t *testing.T) {
		peer.Args = []string{"--no-such-flag"}
		assert.ErrorContains(t, bench.WithPeer(c.Context(), c.Cluster, peer, nil), "no-such-flag")
	})
}
