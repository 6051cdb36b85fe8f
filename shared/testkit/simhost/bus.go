package simhost

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const (
	managerPath      = "/org/freedesktop/systemd1"
	managerInterface = "org.freedesktop.systemd1.Manager"
)

// bus is systemd's private socket: D-Bus from peer to peer, with signals sent to every peer.
type bus struct {
	host     *Host
	listener net.Listener
	peers    sync.Map
	serial   atomic.Uint32
}

func serveBus(h *Host) (*bus, error) {
	listener, err := h.listen("/run/systemd/private")
	if err != nil {
		return nil, err
	}
	b := &bus{host: h, listener: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go b.serve(conn)
		}
	}()
	return b, nil
}

func (b *bus) close() {
	_ = b.listener.Close()
	for peer := range b.peers.Range {
		_ = peer.(net.Conn).Close()
	}
}

func (b *bus) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	reader := bufio.NewReader(conn)
	if !authenticate(reader, conn) {
		return
	}
	b.peers.Store(conn, nil)
	defer b.peers.Delete(conn)
	for {
		call, err := dbus.DecodeMessage(reader)
		if err != nil {
			return
		}
		b.answer(conn, call)
	}
}

func authenticate(reader *bufio.Reader, conn io.Writer) bool {
	for {
		line, err := reader.ReadString('\n')
		reply := "ERROR"
		switch line = strings.Trim(line, "\x00\r\n"); {
		case err != nil || line == "BEGIN":
			return err == nil
		case line == "AUTH":
			reply = "REJECTED EXTERNAL"
		case strings.HasPrefix(line, "AUTH EXTERNAL"):
			reply = "OK " + strings.Repeat("0", 32)
		}
		_, _ = io.WriteString(conn, reply+"\r\n")
	}
}

type headers = map[dbus.HeaderField]dbus.Variant

func (b *bus) send(conn io.Writer, kind dbus.Type, fields headers, body ...any) {
	if len(body) > 0 {
		fields[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(body...))
	}
	var encoded bytes.Buffer
	if err := (&dbus.Message{Type: kind, Headers: fields, Body: body}).EncodeTo(&encoded, binary.LittleEndian); err != nil {
		panic(err)
	}
	binary.LittleEndian.PutUint32(encoded.Bytes()[8:], b.serial.Add(1)) // The library has no setter.
	_, _ = conn.Write(encoded.Bytes())
}

func (b *bus) answer(conn net.Conn, call *dbus.Message) {
	fields := headers{dbus.FieldReplySerial: dbus.MakeVariant(call.Serial())}
	refuse := func(name, message string) {
		fields[dbus.FieldErrorName] = dbus.MakeVariant(name)
		b.send(conn, dbus.TypeError, fields, message)
	}
	method := fmt.Sprint(call.Headers[dbus.FieldInterface].Value(), ".", call.Headers[dbus.FieldMember].Value())
	signature := dbus.SignatureOf(call.Body...).String()
	switch method = strings.TrimPrefix(method, managerInterface+"."); method + "(" + signature + ")" {
	case "Reload()", "ResetFailedUnit(s)":
		b.send(conn, dbus.TypeMethodReply, fields)
	case "org.freedesktop.DBus.Properties.GetAll(s)":
		path, _ := call.Headers[dbus.FieldPath].Value().(dbus.ObjectPath)
		b.send(conn, dbus.TypeMethodReply, fields, b.host.unitProperties(path))
	case "StartUnit(ss)", "StopUnit(ss)", "RestartUnit(ss)":
		unit := call.Body[0].(string)
		if !b.host.knowsUnit(unit) {
			refuse("org.freedesktop.systemd1.NoSuchUnit", "Unit "+unit+" not found.")
			return
		}
		id := b.serial.Add(1)
		job := dbus.ObjectPath(fmt.Sprintf("%s/job/%d", managerPath, id))
		b.send(conn, dbus.TypeMethodReply, fields, job)
		go func() {
			result := "done"
			if b.host.runJob(method, unit) != nil {
				result = "failed"
			}
			for peer := range b.peers.Range {
				b.send(peer.(net.Conn), dbus.TypeSignal, headers{
					dbus.FieldPath:      dbus.MakeVariant(dbus.ObjectPath(managerPath)),
					dbus.FieldInterface: dbus.MakeVariant(managerInterface),
					dbus.FieldMember:    dbus.MakeVariant("JobRemoved"),
				}, id, job, unit, result)
			}
		}()
	default:
		refuse("org.freedesktop.DBus.Error.UnknownMethod", "Unknown method "+method)
	}
}

func (h *Host) knowsUnit(name string) bool {
	_, err := os.Stat(h.Path(unitDir + "/" + name))
	return err == nil || name == h.layout.unit || slices.Contains(h.Units(), name)
}

func (h *Host) runJob(method, unit string) error {
	switch isRuntime := unit == h.layout.unit; {
	case isRuntime && method == "StopUnit":
		h.stopRuntime()
		h.changed()
	case isRuntime && (method == "RestartUnit" || !h.Running()):
		return h.Restart()
	case !isRuntime:
		if method != "StartUnit" {
			h.stopService(unit)
		}
		if method != "StopUnit" {
			return h.startService(unit)
		}
	}
	return nil
}

func (h *Host) unitProperties(path dbus.ObjectPath) map[string]dbus.Variant {
	is := func(unit string) bool { return string(path) == managerPath+"/unit/"+systemd.PathBusEscape(unit) }
	active, sub, since := "inactive", "dead", uint64(0)
	if slices.ContainsFunc(h.Units(), is) {
		active, sub = "active", "running"
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if is(h.layout.unit) {
		since = uint64(h.startedAt.UnixMicro())
		if h.server != nil {
			active, sub = "active", "running"
		} else if h.fault != nil {
			active, sub = "failed", "failed"
		}
	}
	return map[string]dbus.Variant{
		"ActiveState": dbus.MakeVariant(active), "SubState": dbus.MakeVariant(sub), "ActiveEnterTimestamp": dbus.MakeVariant(since),
		"KillMode": dbus.MakeVariant(cmp.Or(h.options.KillMode, "process")),
	}
}
