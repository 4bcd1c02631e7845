package pbssim

import (
	"fmt"
	"slices"
	"strings"

	"lanai/pbsproto"
	"lanai/pbsproto/internal/wire"
)

// wantedNames checks a request's list of attributes. With no list, all are wanted.
func wantedNames(q *request, known func(string) bool) (func(string) bool, error) {
	names := make(map[string]bool, len(q.wanted))
	for _, a := range q.wanted {
		if !known(a.Name) {
			return nil, undefined(a.Name)
		}
		names[a.Name] = true
	}
	return func(name string) bool { return len(names) == 0 || names[name] }, nil
}

// hidden reports whether only a manager may see an attribute.
func (s *Server) hidden(kind pbsproto.Kind, a pbsproto.Attr) bool {
	return a.Resource == "neednodes" || a.Name == "queue_rank" ||
		s.is2() && kind == pbsproto.KindJob && (a.Name == "euser" || a.Name == "egroup" || a.Name == "queue_type")
}

func (s *Server) visible(q *request, kind pbsproto.Kind, attrs pbsproto.Attrs) pbsproto.Attrs {
	if q.rights == asManager {
		return attrs
	}
	return slices.DeleteFunc(attrs, func(a pbsproto.Attr) bool { return s.hidden(kind, a) })
}

// show adds the server or a queue to a reply. A nil queue is the server.
func (s *Server) show(q *request, r *replyBody, kind pbsproto.Kind, name string, own *queue, attrs pbsproto.Attrs) error {
	known := map[pbsproto.Kind]map[string]bool{pbsproto.KindServer: serverAttrs, pbsproto.KindQueue: queueAttrs}[kind]
	wants, err := wantedNames(q, func(name string) bool { return known[name] })
	if err != nil {
		return err
	}
	if wants("total_jobs") || wants("state_count") {
		attrs = append(attrs, s.stateCounts(own)...)
	}
	attrs = slices.DeleteFunc(attrs, func(a pbsproto.Attr) bool { return !wants(a.Name) })
	r.object(kind, name, s.visible(q, kind, attrs))
	return nil
}

// stateCounts counts the jobs in a queue, or with nil in the server.
func (s *Server) stateCounts(q *queue) pbsproto.Attrs {
	var total int
	var counts ['Z']int
	for j := range s.eachJob {
		if j.elements == nil && (q == nil || j.queue == q) {
			total++
			counts[j.state[0]]++
		}
	}
	text := fmt.Sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:0 ",
		counts['Q'], counts['H'], counts['W'], counts['R']+counts['S'])
	if !s.is2() {
		text += fmt.Sprintf("Complete:%d ", counts['C'])
	}
	return pbsproto.Attrs{number("total_jobs", total), pbsproto.Set("state_count", text)}
}

func (s *Server) statusServer(q *request, r *replyBody) error {
	r.choice = wire.ReplyStatus
	state := "Idle"
	if s.attrs.Get("scheduling") == "True" {
		state = "Active"
	}
	return s.show(q, r, pbsproto.KindServer, s.options.Name, nil, append(slices.Clone(s.attrs),
		pbsproto.Set("server_state", state), pbsproto.Set("pbs_version", s.version.Text), number("next_job_number", s.lastSeq+1)))
}

func (s *Server) statusQueues(q *request, r *replyBody) error {
	r.choice = wire.ReplyStatus
	queues := s.queues
	if q.id != "" {
		one, err := s.queue(q.id)
		if err != nil {
			return err
		}
		queues = []*queue{one}
	}
	for _, each := range queues {
		if err := s.show(q, r, pbsproto.KindQueue, each.name, each, slices.Clone(each.attrs)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) statusNodes(q *request, r *replyBody) error {
	r.choice = wire.ReplyStatus
	if len(s.nodes) == 0 {
		return refuse(pbsproto.CodeNoNodes, "Server has no node list")
	}
	nodes := s.nodes
	property, byProperty := strings.CutPrefix(q.id, ":")
	if boards := s.boardsOf(q.id); len(boards) > 0 {
		nodes = boards
	} else if q.id != "" && !byProperty {
		one, err := s.node(q.id)
		if err != nil {
			return err
		}
		nodes = []*node{one}
	}
	for _, n := range nodes {
		if !byProperty || slices.Contains(n.Properties, property) {
			r.object(pbsproto.KindNode, n.Name, s.nodeAttrs(n))
		}
	}
	return nil
}
