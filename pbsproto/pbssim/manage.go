package pbssim

import (
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
)

const (
	maxNote  = 256 // before 6.1
	maxCount = 1 << 16
)

func (s *Server) manage(q *request) error {
	command := pbsproto.Command(q.number)
	least := asManager
	if command == pbsproto.CommandSet || command == pbsproto.CommandUnset {
		least = asOperator
	}
	if err := q.needs(least); err != nil {
		return err
	}
	if command == pbsproto.CommandUnset {
		for i := range q.attrs {
			q.attrs[i].Op = pbsproto.OpUnset
		}
	}
	switch q.object {
	case pbsproto.KindServer:
		return s.setServer(q.attrs)
	case pbsproto.KindQueue:
		return s.manageQueue(command, q)
	case pbsproto.KindNode:
		return s.manageNode(command, q)
	}
	return refuse(pbsproto.CodeInvalidRequest, "Invalid request")
}

func (s *Server) setServer(changes pbsproto.Attrs) (err error) {
	s.attrs, err = s.apply(s.attrs, changes, func(name string) bool { return serverAttrs[name] })
	if _, ok := changes.Lookup("scheduling", ""); ok && err == nil {
		s.wake(pbsproto.WakeCommand)
	}
	return err
}

func (s *Server) manageQueue(command pbsproto.Command, q *request) error {
	target, err := s.queue(q.id)
	switch {
	case command == pbsproto.CommandCreate && err == nil:
		return refuse(pbsproto.CodeQueueExists, "Queue already exists")
	case command == pbsproto.CommandCreate:
		return s.createQueue(&queue{name: q.id}, q.attrs)
	case err != nil:
		return err
	case command != pbsproto.CommandDelete:
		return s.setQueue(target, q.attrs)
	}
	for j := range s.eachJob {
		if j.queue == target {
			return refuse(pbsproto.CodeQueueBusy, "Cannot delete busy queue")
		}
	}
	s.queues = slices.DeleteFunc(s.queues, func(other *queue) bool { return other == target })
	return nil
}

func (s *Server) manageNode(command pbsproto.Command, q *request) error {
	if command == pbsproto.CommandCreate {
		if err := s.addNode(Node{Name: q.id}); err != nil {
			return err
		}
	}
	n, err := s.node(q.id)
	if err != nil {
		return err
	}
	if command == pbsproto.CommandDelete {
		delete(s.byName, n.Name)
		s.nodes = slices.DeleteFunc(s.nodes, func(other *node) bool { return other == n })
		return nil
	}
	changed := n.Node
	for _, a := range q.attrs {
		if err := s.setNodeAttr(&changed, a); err != nil {
			return err
		}
	}
	n.Node = changed
	s.settleNode(n)
	return nil
}

func (s *Server) setNodeAttr(n *Node, a pbsproto.Attr) error {
	count, err := strconv.Atoi(a.Value)
	illegal := refuse(pbsproto.CodeBadNodeValue, "Illegal value for  %s", a.Name)
	if (a.Name == "np" || a.Name == "gpus") && (err != nil || count < 0 || count > maxCount) {
		return illegal
	}
	switch a.Name {
	case "state":
		n.State = edit(n.State, a)
	case "properties":
		n.Properties = split(edit(strings.Join(n.Properties, ","), a))
	case "note":
		if !s.from5() && (len(a.Value) > maxNote || strings.Contains(a.Value, "\n")) {
			return illegal
		}
		n.Note = edit("", a)
	case "np":
		n.Cores = count
	case "gpus":
		if count == 0 || count < n.GPUs && s.is2() {
			s.hazard(HazardCrash, n.Name, "gpus set to "+a.Value)
			return errHangUp
		}
		n.GPUs = count
	default:
		return refuse(pbsproto.CodeUnknownNodeAttr, "Unknown node-attribute  %s", a.Name)
	}
	return nil
}
