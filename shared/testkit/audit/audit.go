// Package audit answers who asked the API server for what, from its audit log.
package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// Request is one request. A watch counts once, when it starts.
type Request struct {
	Time time.Time
	User string
	Verb string
	// Resource includes any subresource, as in "pods/status". It is the URL's path for a request to no resource.
	Resource               string
	Group, Namespace, Name string
	Code                   int
	DryRun                 bool
	// Denied says that RBAC refused it. Admission, such as Pod Security or a quota, also answers with 403.
	Denied bool
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s %s %s: %d", r.User, r.Verb, r.Resource, path.Join(r.Namespace, r.Name), r.Code)
}

// Requests are in the order of the log.
type Requests []Request

// ServiceAccount is the user name of a service account.
func ServiceAccount(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// Where keeps the requests that match.
func (rs Requests) Where(match func(Request) bool) Requests {
	var kept Requests
	for _, r := range rs {
		if match(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

// By keeps the requests of the users.
func (rs Requests) By(users ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(users, r.User) })
}

// Verb keeps the requests with one of the verbs.
func (rs Requests) Verb(verbs ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(verbs, r.Verb) })
}

// To keeps the requests to exactly these resources: "pods" doesn't match "pods/status".
func (rs Requests) To(resources ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(resources, r.Resource) })
}

// Except is the opposite of To.
func (rs Requests) Except(resources ...string) Requests {
	return rs.Where(func(r Request) bool { return !slices.Contains(resources, r.Resource) })
}

// Reads keeps gets, lists and watches.
func (rs Requests) Reads() Requests { return rs.Verb("get", "list", "watch") }

// Writes keeps the attempts to change something, failed ones too, but no dry runs.
func (rs Requests) Writes() Requests {
	return rs.Verb("create", "update", "patch", "delete", "deletecollection").Where(func(r Request) bool { return !r.DryRun })
}

// Denied keeps the requests that RBAC refused.
func (rs Requests) Denied() Requests { return rs.Where(func(r Request) bool { return r.Denied }) }

// CountByResource counts the requests to each resource.
func (rs Requests) CountByResource() map[string]int {
	counts := map[string]int{}
	for _, r := range rs {
		counts[r.Resource]++
	}
	return counts
}

// Log is an audit log from some point on.
type Log struct {
	path   string
	offset int64
}

// Open returns the whole of the log in a file.
func Open(path string) Log { return Log{path: path} }

// FromNow returns the part of the log that is yet to be written.
func (l Log) FromNow() (Log, error) {
	info, err := os.Stat(l.path)
	if err != nil {
		return l, err
	}
	return Log{l.path, info.Size()}, nil
}

// Read returns the requests logged so far.
func (l Log) Read() (Requests, error) { return l.Next() }

// Next is Read, and moves past what it returns.
func (l *Log) Next() (Requests, error) {
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return nil, err
	}
	var requests Requests
	for lines := bufio.NewReaderSize(file, 1<<16); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return requests, nil // What is left is still being written.
		} else if err != nil {
			return nil, err
		}
		l.offset += int64(len(line))
		// FromNow, or a killed server, can cut a line.
		start := bytes.LastIndex(line, []byte(`{"kind":"Event"`))
		if start < 0 {
			continue
		}
		var e event
		if err := json.Unmarshal(line[start:], &e); err != nil {
			return nil, fmt.Errorf("%s: %w", l.path, err)
		}
		// A watch is logged when it starts and again when it ends.
		if e.Verb != "watch" || e.Stage == "ResponseStarted" {
			requests = append(requests, e.request())
		}
	}
}

// event is the part of audit.k8s.io/v1 Event that a Request needs.
type event struct {
	Stage, RequestURI, Verb  string
	RequestReceivedTimestamp time.Time
	User                     struct{ Username string }
	ObjectRef                struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus           struct{ Code int }
	Annotations              struct {
		Decision string `json:"authorization.k8s.io/decision"`
	}
}

func (e event) request() Request {
	ref := e.ObjectRef
	urlPath, query, _ := strings.Cut(e.RequestURI, "?")
	resource := path.Join(ref.Resource, ref.Subresource)
	if resource == "" {
		resource = urlPath
	}
	return Request{
		Time: e.RequestReceivedTimestamp, User: e.User.Username, Verb: e.Verb,
		Resource: resource, Group: ref.APIGroup, Namespace: ref.Namespace, Name: ref.Name,
		Code: e.ResponseStatus.Code, DryRun: strings.Contains(query, "dryRun="), Denied: e.Annotations.Decision == "forbid",
	}
}
