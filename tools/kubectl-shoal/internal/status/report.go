// Package status is `kubectl shoal status`. It reads the cluster (source.go), sums it up as a report
// (build.go, rollout.go, nodes.go), and shows that as a tree (tree.go) or as a line for each change (log.go).
package status

import (
	"iter"
	"path"
	"slices"
	"time"

	"shoal.dev/shared/api/v1alpha1"
	"shoal.dev/tools/kubectl-shoal/internal/cli"
)

// State is how anything stands.
type State string

const (
	Healthy State = "Healthy"
	// Unknown is what the user may not read.
	Unknown     State = "Unknown"
	Progressing State = "Progressing"
	Degraded    State = "Degraded"

	// Pending and Skipped are for nodes only.
	Pending State = "Pending"
	Skipped State = "Skipped"
)

var bySeverity = []State{Healthy, Unknown, Progressing, Degraded}

func worse(a, b State) State {
	return bySeverity[max(slices.Index(bySeverity, a), slices.Index(bySeverity, b))]
}

// Report is also the output of -o json, so its fields may only be added to.
type Report struct {
	State State  `json:"state"`
	Areas []Area `json:"areas"`
	// Forbidden are the resources that the user may not list.
	Forbidden []string `json:"forbidden,omitempty"`
	// Stale says that a watch has lost the API server.
	Stale bool `json:"stale,omitempty"`
}

type Area struct {
	Name     string    `json:"name"`
	Title    string    `json:"title"`
	State    State     `json:"state"`
	Services []Service `json:"services"`
}

// Standing is a state with its cause.
type Standing struct {
	State   State  `json:"state"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Service stands for itself alone, whatever its objects do.
type Service struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Version   string `json:"version,omitempty"`
	Standing
	Advice  []Advice `json:"advice,omitempty"`
	Objects []Object `json:"objects,omitempty"`
}

type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Owner     string `json:"owner,omitempty"`
	Standing
	Since    time.Time `json:"since,omitzero"`
	Deleting bool      `json:"deleting,omitempty"`
	Rollout  *Rollout  `json:"rollout,omitempty"`
	Advice   []Advice  `json:"advice,omitempty"`
}

// Advice is a command that helps.
type Advice struct {
	To      string `json:"to"`
	Command string `json:"command"`
}

type Rollout struct {
	Revision string              `json:"revision,omitempty"`
	Image    string              `json:"image,omitempty"`
	Counts   v1alpha1.NodeCounts `json:"counts"`
	// Nodes are those that the status names or, with --nodes, all.
	Nodes []Node `json:"nodes,omitempty"`

	progress progress
	// complete says that Nodes are all.
	complete bool
}

// progress counts nodes on their way to a revision or, in a deletion, to having none.
type progress struct {
	done, failed, working, total int
	// left is the estimate, or zero.
	left time.Duration
}

type Node struct {
	Name string `json:"name"`
	Standing
	Revision string `json:"revision,omitempty"`
}

func (o *Object) String() string { return o.Kind + " " + path.Join(o.Namespace, o.Name) }

// objects yields every object with its service.
func (r *Report) objects() iter.Seq2[*Service, *Object] {
	return func(yield func(*Service, *Object) bool) {
		for _, area := range r.Areas {
			for s := range area.Services {
				for o := range area.Services[s].Objects {
					if !yield(&area.Services[s], &area.Services[s].Objects[o]) {
						return
					}
				}
			}
		}
	}
}

// moving says that something will change without the user's help.
func (r *Report) moving() bool {
	for service, object := range r.objects() {
		busy := object.State == Progressing && object.Reason != "Paused" || object.Rollout != nil && object.Rollout.progress.working > 0
		if busy && service.State != Degraded {
			return true
		}
	}
	return r.Stale || slices.ContainsFunc(r.Areas, func(area Area) bool {
		return slices.ContainsFunc(area.Services, func(service Service) bool { return service.State == Progressing })
	})
}

// exit goes by what can be seen: a user with few rights still gets an answer about their own objects.
func (r *Report) exit() cli.Exit {
	switch r.State {
	case Degraded:
		return cli.NeedsAttention
	case Progressing:
		return cli.UnderWay
	default:
		return cli.Success
	}
}
