// Package systemd drives a node's systemd over its private socket, which needs no D-Bus daemon.
package systemd

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"shoal.dev/services/runtime-rollout/internal/host"
)

const (
	socket      = "/run/systemd/private"
	callTimeout = time.Minute
	// UnitDir holds an admin's units.
	UnitDir = "/etc/systemd/system"
)

// Manager connects anew for each call, so that it outlives a re-execution of systemd.
type Manager struct{ Root *host.Root }

// State is a unit's state.
type State struct {
	Active, Sub string
	// Since changes each time that the unit comes up.
	Since uint64
}

// Up is true from the start of a unit until it stops.
func (s State) Up() bool {
	return s.Active == "active" || s.Active == "activating" || s.Active == "reloading"
}

// Crashed is true while a unit has given up or waits for its next try.
func (s State) Crashed() bool { return s.Active == "failed" || s.Sub == "auto-restart" }

func (m Manager) call(ctx context.Context, limit time.Duration, call func(context.Context, *sd.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := sd.NewConnection(func() (*dbus.Conn, error) {
		stream, err := m.Root.Dial(ctx, socket)
		if err != nil {
			return nil, err
		}
		bus, err := dbus.NewConn(stream, dbus.WithContext(ctx)) // The context closes the stream.
		if err != nil {
			return nil, err
		}
		return bus, bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))})
	})
	if err != nil {
		return fmt.Errorf("reach systemd: %w", err)
	}
	defer conn.Close()
	return call(ctx, conn)
}

func (m Manager) State(ctx context.Context, unit string) (State, error) {
	var state State
	err := m.call(ctx, callTimeout, func(ctx context.Context, conn *sd.Conn) error {
		properties, err := conn.GetUnitPropertiesContext(ctx, unit)
		state.Active, _ = properties["ActiveState"].(string)
		state.Sub, _ = properties["SubState"].(string)
		state.Since, _ = properties["ActiveEnterTimestamp"].(uint64)
		return err
	})
	return state, err
}

// KillsChildren says whether stopping a service ends every process that it has started.
func (m Manager) KillsChildren(ctx context.Context, service string) (kills bool, err error) {
	err = m.call(ctx, callTimeout, func(ctx context.Context, conn *sd.Conn) error {
		properties, err := conn.GetUnitTypePropertiesContext(ctx, service, "Service")
		kills = properties["KillMode"] == "control-group" || properties["KillMode"] == "mixed"
		return err
	})
	return kills, err
}

func (m Manager) Reload(ctx context.Context) error {
	return m.call(ctx, callTimeout, func(ctx context.Context, conn *sd.Conn) error { return conn.ReloadContext(ctx) })
}

// Restart also starts a unit that is stopped, or has hit its limit of starts.
func (m Manager) Restart(ctx context.Context, unit string, limit time.Duration) error {
	return m.job(ctx, limit, "restart", unit, (*sd.Conn).RestartUnitContext)
}

func (m Manager) Stop(ctx context.Context, unit string) error {
	return m.job(ctx, callTimeout, "stop", unit, (*sd.Conn).StopUnitContext)
}

type enqueue func(conn *sd.Conn, ctx context.Context, unit, mode string, result chan<- string) (int, error)

func (m Manager) job(ctx context.Context, limit time.Duration, verb, unit string, enqueue enqueue) error {
	return m.call(ctx, limit, func(ctx context.Context, conn *sd.Conn) error {
		_ = conn.ResetFailedUnitContext(ctx, unit) // Fails for a unit that isn't loaded.
		results := make(chan string, 1)
		if _, err := enqueue(conn, ctx, unit, "replace", results); err != nil {
			return fmt.Errorf("%s %s: %w", verb, unit, err)
		}
		select {
		case result := <-results:
			if result != "done" {
				return fmt.Errorf("systemd's job to %s %s ended as %q", verb, unit, result)
			}
			return nil
		case <-ctx.Done():
			return fmt.Errorf("%s did not %s within %s", unit, verb, limit)
		}
	})
}
