// Package payload runs the commands of a payload that installs itself, and tells when one is done.
package payload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"shoal.dev/services/runtime-rollout/internal/verdict"
	"shoal.dev/shared/api/v1alpha1"
)

const (
	lookEvery    = 100 * time.Millisecond
	monitorEvery = time.Second
	// labelDelay is how long a working watch may lag behind a command that has exited.
	labelDelay = 10 * time.Second
)

// Runner runs commands as children of the agent.
type Runner struct {
	// Root is the folder that holds the payload's image.
	Root string
	// Env may repeat a name; the last value counts.
	Env    []string
	Output io.Writer
	// Monitor is called each second. Its error stops the command.
	Monitor func(context.Context) error
	// ExitSuffices lets a command that exits with 0 do without its done label.
	ExitSuffices bool
}

// Run returns when the command is done, and has ended by then. It only ever
// sends SIGKILL, because kata-deploy uninstalls on SIGTERM.
func (r Runner) Run(ctx context.Context, command v1alpha1.Command) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	program, err := r.find(command.Command)
	if err != nil {
		return verdict.Failed("CommandNotFound", "%w", err)
	}
	name := command.Command[0]
	var labels *labelWatch
	if len(command.DoneLabels) > 0 {
		if labels, err = watchLabels(ctx, r.getenv("KUBECONFIG"), r.getenv("NODE_NAME"), command.DoneLabels); err != nil {
			return verdict.Failed("NoAPIAccess", "%s has doneLabels, so its stage needs usesAPI: %w", name, err)
		}
	}
	output := newTranscript(r.Output, r.secrets())
	cmd := &exec.Cmd{
		Path: program, Args: command.Command, Env: r.Env, Stdout: output, Stderr: output, WaitDelay: time.Second,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	}
	slog.Info("Running the payload", "command", name)
	if err := cmd.Start(); err != nil {
		return verdict.Failed("CommandFailed", "%w", err)
	}
	// The child isn't reaped before the kill, so that no other group can have taken its number.
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		for errors.Is(unix.Waitid(unix.P_PID, cmd.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			continue
		}
	}()
	group := &group{id: cmd.Process.Pid}
	lingers, err := r.await(ctx, exited, func() bool { return labels != nil && labels.present() && group.idle() })
	_ = syscall.Kill(-group.id, syscall.SIGKILL)
	<-exited
	_ = cmd.Wait() // The state tells.

	switch {
	case err != nil:
		return fmt.Errorf("%w%s", err, output.tail())
	case lingers:
		return nil
	case !cmd.ProcessState.Success():
		return verdict.Failed("CommandFailed", "%s ended with %s%s", name, cmd.ProcessState, output.tail())
	case labels == nil || r.ExitSuffices || command.ExitSuffices:
		return nil
	}
	exitedAt := time.Now()
	if _, err := r.await(ctx, nil, func() bool { return labels.present() || labels.absentFor(labelDelay, exitedAt) }); err != nil || labels.present() {
		return err
	}
	return verdict.Failed("NoDoneLabel", "%s exited without putting its done label on the node%s", name, output.tail())
}

// await returns true once done does, and false once exited is closed.
func (r Runner) await(ctx context.Context, exited <-chan struct{}, done func() bool) (bool, error) {
	look, monitor := time.Tick(lookEvery), time.Tick(monitorEvery)
	for {
		select {
		case <-exited:
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		case <-look:
			if done() {
				return true, nil
			}
		case <-monitor:
			if err := r.Monitor(ctx); err != nil {
				return false, err
			}
		}
	}
}

func (r Runner) getenv(name string) string {
	for _, entry := range slices.Backward(r.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

func (r Runner) secrets() []string {
	var values []string
	for name := range strings.SplitSeq(r.getenv("SHOAL_SECRET_ENV"), ",") {
		values = append(values, r.getenv(strings.TrimSpace(name)))
	}
	return values
}

// find looks for a program as a container runtime would, inside the image.
func (r Runner) find(argv []string) (string, error) {
	if len(argv) == 0 || r.Root == "" {
		return "", errors.New("a command needs a program, and the agent --payload-root")
	}
	dirs := filepath.SplitList(cmp.Or(r.getenv("PATH"), "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"))
	if filepath.IsAbs(argv[0]) {
		dirs = []string{"/"}
	} else if strings.Contains(argv[0], "/") {
		workDir, _ := filepath.Abs(".")
		dirs = []string{workDir, "/"}
	}
	for _, dir := range dirs {
		if program, err := exec.LookPath(filepath.Join(r.Root, filepath.Join("/", dir, argv[0]))); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("the image has no executable %s", argv[0])
}
