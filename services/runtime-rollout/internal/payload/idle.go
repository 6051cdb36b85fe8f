package payload

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// How long a payload must do nothing to count as idle, by what it waits in.
const (
	quietWhenParked = 300 * time.Millisecond
	quietWhenAlone  = 10 * time.Second
	// A child may be waiting for the API server, or for a short sleep to end.
	quietWithChildren = 30 * time.Second
)

var (
	parking  = regexp.MustCompile(`(^|[/ ])(sleep (inf|infinity|[0-9]{4,}s?|[0-9]+[hd])|tail -f /dev/null)$`)
	sleeping = regexp.MustCompile(`(^|[/ ])sleep \S+$`)
)

// group is the processes of one command.
type group struct {
	id         int
	activity   string
	quietSince time.Time
}

type process struct {
	pid, parent, state, ticks, command string
}

// idle is true once no process has come, gone or used the processor for long enough.
func (g *group) idle() bool {
	processes := g.processes()
	activity, busy, parked := "", false, true
	for _, p := range processes {
		isLeaf := !slices.ContainsFunc(processes, func(other process) bool { return other.parent == p.pid })
		parked = parked && (!isLeaf || parking.MatchString(p.command))
		// A loop of short sleeps is a way to idle too.
		if !isLeaf || !sleeping.MatchString(p.command) {
			activity += fmt.Sprintln(p.pid, p.ticks)
			busy = busy || p.state != "S"
		}
	}
	if busy || len(processes) == 0 || activity != g.activity || g.quietSince.IsZero() {
		g.activity, g.quietSince = activity, time.Now()
	}
	switch quiet := time.Since(g.quietSince); {
	case parked:
		return quiet >= quietWhenParked
	case len(processes) == 1 && !sleeping.MatchString(processes[0].command):
		return quiet >= quietWhenAlone
	default:
		return quiet >= quietWithChildren
	}
}

func (g *group) processes() []process {
	var processes []process
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		stat, _ := os.ReadFile(dir + "/stat")
		// The fields after the program's name, from the state on; see proc_pid_stat(5).
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) < 13 || fields[2] != strconv.Itoa(g.id) || fields[0] == "Z" {
			continue
		}
		argv, _ := os.ReadFile(dir + "/cmdline")
		processes = append(processes, process{
			pid: filepath.Base(dir), state: fields[0], parent: fields[1], ticks: fields[11] + "+" + fields[12],
			command: strings.TrimSpace(strings.ReplaceAll(string(argv), "\x00", " ")),
		})
	}
	return processes
}
