// Package process runs child processes that can't outlive their parent.
package process

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Process is a running child, with all that it has started.
type Process struct {
	cmd      *exec.Cmd
	done     chan struct{}
	exitCode int
}

// Start runs cmd, appending its output to a log file.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	// The guard leads the child's process group and kills it once its input closes,
	// which the kernel sees to however this process ends.
	guard := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0")
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	endGroup := func() {
		_ = lifeline.Close()
		_ = guard.Wait() // It kills itself.
	}

	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		endGroup()
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The exit code says it all.
		p.exitCode = cmd.ProcessState.ExitCode()
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			p.exitCode = 128 + int(status.Signal())
		}
		endGroup()
		close(p.done)
	}()
	return p, nil
}

// PID is the child's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the child and its descendants have ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns the exit code as a shell reports it: 137 after SIGKILL.
func (p *Process) Wait() int {
	<-p.done
	return p.exitCode
}

// Signal signals the child alone, unless it has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop sends SIGTERM, then SIGKILL after the grace period, and waits. With no grace it only kills.
func (p *Process) Stop(grace time.Duration) {
	if grace > 0 {
		p.Signal(syscall.SIGTERM)
		select {
		case <-p.done:
		case <-time.After(grace):
		}
	}
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// FreeAddress returns a loopback address on which nothing listened a moment ago.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Tail returns the last lines of a log file, or nothing if it can't be read.
func Tail(logPath string, lines int) string {
	const maxBytes = 64 << 10
	log, err := os.Open(logPath)
	if err != nil {
		return ""
	}
	_, _ = log.Seek(-maxBytes, io.SeekEnd) // A shorter file is read from its start.
	text, err := io.ReadAll(log)
	if errors.Join(err, log.Close()) != nil {
		return ""
	}
	all := strings.Split(strings.TrimRight(string(text), "\n"), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
