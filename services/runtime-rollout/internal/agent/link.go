package agent

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"strings"

	"shoal.dev/services/runtime-rollout/internal/verdict"
)

// linkContainerd spares a payload's spec from naming the distribution, which may differ from node to node.
// The link is in the container's own files.
func (t *task) linkContainerd() error {
	if !t.order.Stage.LinkContainerd || !strings.HasPrefix(t.order.Runtime, "containerd:") {
		return nil
	}
	dir := filepath.Join(t.HostRoot, t.home.Resolve(path.Dir(t.node.Config)))
	container, err := os.OpenRoot(t.PayloadRoot)
	if err == nil {
		defer container.Close()
		// A node that runs on containerd's defaults may have no such folder.
		err = cmp.Or(t.home.MakeDir(path.Dir(t.node.Config)), container.MkdirAll("etc", 0o755), container.Symlink(dir, "etc/containerd"))
	}
	if err != nil {
		return verdict.Unfit("LinkFailed", "linkContainerd: %w", err)
	}
	return nil
}
