package process

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func start(t *testing.T, script string) (*Process, string) {
	log := filepath.Join(t.TempDir(), "log")
	p, err := Start(exec.Command("sh", "-c", script), log)
	require.NoError(t, err)
	return p, log
}

func TestExitCodeAndLog(t *testing.T) {
	p, log := start(t, "echo one; echo two >&2; echo three; exit 7")
	assert.Equal(t, 7, p.Wait())
	assert.Equal(t, "two\nthree", Tail(log, 2))
}

func TestStopKillsAfterTheGracePeriod(t *testing.T) {
	p, log := start(t, "trap '' TERM; echo ready; sleep 600")
	require.Eventually(t, func() bool { return Tail(log, 1) == "ready" }, time.Minute, time.Millisecond)
	p.Stop(10 * time.Millisecond)
	assert.Equal(t, 137, p.Wait())
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	if log := os.Getenv("PARENT_LOG"); log != "" {
		cmd := exec.Command("sh", "-c", "sleep 600 & echo started >&3; wait")
		cmd.ExtraFiles = []*os.File{os.Stdout}
		p, err := Start(cmd, log)
		require.NoError(t, err)
		p.Wait()
		return
	}
	parent := exec.Command(os.Args[0], "-test.run="+t.Name())
	parent.Env = append(os.Environ(), "PARENT_LOG="+filepath.Join(t.TempDir(), "log"))
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	parent.Stdout = writer
	require.NoError(t, parent.Start())
	require.NoError(t, writer.Close())
	require.NoError(t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadFull(reader, make([]byte, len("started\n")))
	require.NoError(t, err)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	_, err = io.ReadAll(reader)
	assert.NoError(t, err, "the pipe ends only when the child and the grandchild, which hold it, have")
}
