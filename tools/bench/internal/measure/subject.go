package measure

import (
	"context"
	"fmt"
	"strings"

	"github.com/prometheus/procfs"

	"shoal.dev/shared/testkit/cluster"
)

// Subject is what is measured: one or more processes, and their users in the audit log.
type Subject struct {
	Name  string
	Users []string
	PIDs  []int
}

// Services is the subject made of installed services, whose costs are added up.
func Services(ctx context.Context, c *cluster.Cluster, names ...string) (Subject, error) {
	subject := Subject{Name: strings.Join(names, " + ")}
	for _, name := range names {
		process, err := c.ServiceProcess(ctx, name)
		if err != nil {
			return subject, err
		}
		subject.Users, subject.PIDs = append(subject.Users, c.User(name)), append(subject.PIDs, process.PID)
	}
	return subject, nil
}

// MiB is the subject's anonymous RSS now. Unlike the whole RSS, it leaves out the binary's own pages.
func (s Subject) MiB() (float64, error) {
	return sum(s.PIDs, func(process procfs.Proc) (float64, error) {
		status, err := process.NewStatus()
		return float64(status.RssAnon) / (1 << 20), err
	})
}

func cpuSeconds(pids ...int) (float64, error) {
	return sum(pids, func(process procfs.Proc) (float64, error) {
		stat, err := process.Stat()
		return stat.CPUTime(), err
	})
}

func sum(pids []int, read func(procfs.Proc) (float64, error)) (total float64, _ error) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, fmt.Errorf("a measured process has ended: %w", err)
		}
		value, err := read(process)
		if err != nil {
			return 0, err
		}
		total += value
	}
	return total, nil
}
