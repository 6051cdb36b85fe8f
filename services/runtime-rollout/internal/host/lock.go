package host

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

const lockFile = "/run/shoal.lock"

// ErrLocked means that another agent, or the guard, is at work on the node.
var ErrLocked = errors.New("another process holds " + lockFile)

// TryLock takes the node's lock, which the kernel releases when its holder dies.
func (r *Root) TryLock() (unlock func(), err error) {
	file, err := r.dir.OpenFile(r.target(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	// The last holder removes the file, so the one that we locked may be gone.
	locked, _ := file.Stat()
	current, _ := r.Stat(lockFile)
	if errors.Is(err, syscall.EWOULDBLOCK) || !os.SameFile(locked, current) {
		err = ErrLocked
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	_ = file.Truncate(0)
	_, _ = fmt.Fprint(file, pidNamespace(), " ", os.Getpid())
	return func() {
		_ = r.Remove(lockFile)
		_ = file.Close()
	}, nil
}

// KillLockHolder is for a caller that has just been refused the lock.
func (r *Root) KillLockHolder() error {
	text, err := r.ReadFile(lockFile)
	if err != nil {
		return err
	}
	namespace, number, _ := strings.Cut(string(text), " ")
	pid, err := strconv.Atoi(number)
	if err != nil || pid <= 1 || namespace != pidNamespace() {
		return fmt.Errorf("%s names no process that can be seen from here", lockFile)
	}
	return syscall.Kill(pid, syscall.SIGKILL)
}

func pidNamespace() string {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return namespace
}
