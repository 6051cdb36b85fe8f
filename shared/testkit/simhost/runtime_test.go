package simhost

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAFrozenClientDoesNotHoldUpAStop(t *testing.T) {
	h, err := Start(t.TempDir(), Options{})
	require.NoError(t, err)
	t.Chdir(h.Path("/run/containerd"))
	conn, err := new(net.Dialer).DialContext(t.Context(), "unix", "containerd.sock")
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	_, err = conn.Read(make([]byte, 1))
	require.NoError(t, err, "the server has begun its handshake")

	closed := make(chan struct{})
	go func() { h.Close(); close(closed) }()
	select {
	case <-closed:
	case <-time.After(time.Minute):
		require.Fail(t, "the host waits for the client's handshake")
	}
}
