package status

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"shoal.dev/shared/kit"
	"shoal.dev/tools/kubectl-shoal/internal/terminal"
)

// frameInterval paces the output. Caches are read, so a frame costs the API server nothing.
const frameInterval = 200 * time.Millisecond

// display shows one report of a watch.
type display func(report *Report, last bool) error

func (o *options) follow(ctx context.Context, api *kit.API, first *snapshot) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	latest, err := follow(ctx, api, first, o.allNodes)
	if err != nil {
		return err
	}
	show, paces, start := o.display(), paces{}, time.Now()
	frames := time.NewTicker(frameInterval)
	defer frames.Stop()
	for {
		now := time.Now()
		report := build(latest(), o.selection, now)
		paces.estimate(&report, now)
		over := o.wait && !report.moving() || o.timeout > 0 && now.Sub(start) >= o.timeout
		if err := show(&report, over || ctx.Err() != nil); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		if over && report.Stale {
			return errors.New("the API server doesn't answer")
		} else if over {
			return report.exit()
		}
		select {
		case <-ctx.Done():
		case <-frames.C:
		}
	}
}

func (o *options) display() display {
	switch width, _ := terminal.Size(o.env.Out); {
	case !o.env.ForPeople():
		return o.documents()
	case width == 0:
		return o.lines()
	default:
		return o.screen()
	}
}

// documents gives each new report, or with --wait alone only the last.
func (o *options) documents() display {
	var printed []byte
	return func(report *Report, last bool) error {
		current, err := json.Marshal(report)
		if err != nil || bytes.Equal(current, printed) || !o.watch && !last {
			return err
		}
		printed = current
		return o.env.Print(report, nil)
	}
}

func (o *options) lines() display {
	var log changeLog
	return func(report *Report, _ bool) error {
		for _, line := range log.changes(report) {
			if _, err := fmt.Fprintln(o.env.Out, time.Now().Format(time.TimeOnly), line); err != nil {
				return err
			}
		}
		return nil
	}
}

func (o *options) screen() display {
	screen := terminal.Screen{Out: o.env.Out}
	present := map[string]bool{}
	return func(report *Report, last bool) error {
		width, height := terminal.Size(o.env.Out)
		lines := report.tree(o.env.Style, width, time.Now())
		// An object that is gone has no place in the tree, yet its end may be what the user waits for.
		for name := range present {
			present[name] = false
		}
		for _, object := range report.objects() {
			present[object.String()] = true
		}
		for _, name := range slices.Sorted(maps.Keys(present)) {
			if !present[name] {
				lines = append(lines, drawing{Style: o.env.Style}.head(Healthy, o.env.Style.Bold(name), "Deleted"))
			}
		}
		if last {
			return screen.Finish(lines)
		}
		return screen.Show(lines, height)
	}
}
