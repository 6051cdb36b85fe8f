package agent

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"strings"

	"shoal.dev/services/runtime-rollout/internal/distro"
	"shoal.dev/services/runtime-rollout/internal/guard"
	"shoal.dev/services/runtime-rollout/internal/tomledit"
)

// On containerd 1.x, script payloads copy the config to a file with this suffix at
// their first install, and move it back to uninstall, whatever has been set since.
const backupSuffix = ".bak"

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// noteBackups records the configs that only the payload has changed since their backup.
func (t *task) noteBackups(armed *guard.Guard) {
	if t.shelf.BackedUp == nil {
		t.shelf.BackedUp = map[string]string{}
	}
	for _, changed := range armed.Changed() {
		name := strings.TrimSuffix(changed, backupSuffix)
		text, _ := t.home.ReadFile(name)
		if t.home.Exists(name+backupSuffix) && (armed.Saved(name+backupSuffix) == "" || t.shelf.BackedUp[name] == digest(armed.Saved(name))) {
			t.shelf.BackedUp[name] = digest(string(text))
		}
	}
}

// rescueSettings replaces a stale backup that the payload has restored with the config as it was, less the payload's handlers.
func (t *task) rescueSettings(armed *guard.Guard, ours []string) (rescued bool, err error) {
	for _, name := range armed.Changed() {
		before, backup := armed.Saved(name), armed.Saved(name+backupSuffix)
		now, _ := t.home.ReadFile(name)
		if backup == "" || string(now) != backup || t.shelf.BackedUp[name] == digest(before) {
			continue
		}
		if _, err := tomledit.Parse(before); err != nil {
			slog.Warn("The payload restored its backup of a template, which may be stale", "file", name)
			continue
		}
		if kept := distro.WithoutHandlers(before, ours); tomledit.CheckEdit(kept, backup, nil) != nil {
			if err := t.edit(name, []byte(kept)); err != nil {
				return false, err
			}
			rescued = true
		}
	}
	return rescued, nil
}
