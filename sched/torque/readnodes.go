package torque

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/torque/request"
)

func (r *Reader) readNodes(ctx context.Context) error {
	nodes, err := r.client.Nodes(ctx)
	if err == nil {
		err = r.boards.read(ctx, r.client, nodes)
	}
	if err == nil {
		r.putNodes(nodes)
	}
	return err
}

func (r *Reader) putNodes(nodes []pbsproto.Object) {
	site := &request.Site{Hosts: make(map[string]request.Platform, len(nodes)), Boards: r.boards.ofHost}
	// A MOM that is down reports nothing, so a resource that has once been seen stays known.
	site.Policy, site.HasGPUs, site.Resources = r.site.Policy, r.site.HasGPUs, map[string]bool{}
	maps.Copy(site.Resources, r.site.Resources)
	r.order = make([]string, 0, len(nodes))
	for _, o := range nodes {
		s := r.putNode(o)
		if _, repeated := site.Hosts[s.name]; !repeated {
			r.order = append(r.order, s.name)
		}
		site.Hosts[s.name] = s.platform
		site.HasGPUs = site.HasGPUs || s.capacity.GPUs > 0
		for _, named := range s.capacity.Named {
			site.Resources[named.Name] = true
		}
		site.CountsDisk = site.CountsDisk || s.capacity.Disk > 0
	}
	for name, h := range r.nodes {
		if _, listed := site.Hosts[name]; !listed {
			if h.status, h.node = nil, nil; len(h.jobs)+len(h.placeholders) == 0 {
				delete(r.nodes, name)
			}
		}
	}
	if r.addLayouts(site) || site.CountsDisk != r.site.CountsDisk || !maps.Equal(site.Hosts, r.site.Hosts) ||
		!maps.EqualFunc(site.Boards, r.site.Boards, slices.Equal) {
		r.site, r.needFull = site, true
	}
	if site.HasGPUs != r.site.HasGPUs || len(site.Resources) != len(r.site.Resources) {
		r.site, r.needFull = site, true
	}
	clear(r.staleNodes)
	r.allNodesRead = true
}

// putNode records one node. It is parsed only if its attributes have changed.
func (r *Reader) putNode(o pbsproto.Object) *nodeStatus {
	var hash maphash.Hash
	hash.SetSeed(r.seed)
	for _, a := range o.Attrs {
		hash.WriteString(a.Name)
		hash.WriteString(a.Value)
	}
	h, board := r.nodeEntry(o.Name), r.boards.byName[o.Name]
	if h.readAt = r.options.Now(); h.status == nil || hash.Sum64() != h.digest || board != h.status.board {
		status := readNodeStatus(o)
		status.inherit(h.status)
		status.placeOn(board)
		status.completeLayout(h.status, h.readAt)
		h.status, h.digest = status, hash.Sum64()
		r.changedNodes[status.name] = true
	}
	return h.status
}

// rereadNodes reads the nodes that jobs have left, or that the Driver found changed.
func (r *Reader) rereadNodes(ctx context.Context) error {
	for id := range r.changed {
		if old, now := cmp.Or(r.shownJob(id), r.placeholders[id]), r.jobs[id]; old != nil && (now == nil || now.State == sched.Waiting || now.State == sched.Suspended) {
			for _, slot := range old.Placement {
				if h := r.nodes[slot.Node]; h != nil && h.status != nil && h.status.coresByJob[id] > 0 {
					r.staleNodes[slot.Node] = true
				}
			}
		}
	}
	// A job may also have come and gone unseen, between the read of its node and its own.
	for name := range r.changedNodes {
		if h := r.nodes[name]; h != nil && h.status != nil {
			for id := range h.status.coresByJob {
				if now := r.jobs[id]; r.changed[id] && (now == nil || now.State == sched.Waiting) {
					r.staleNodes[name] = true
				}
			}
		}
	}
	for name := range r.newLeaks {
		r.staleNodes[name] = true
	}
	if len(r.staleNodes) > max(mostByID, len(r.order)/8) {
		return r.readNodes(ctx)
	}
	for name := range r.staleNodes {
		o, err := r.client.Node(ctx, name)
		if errors.Is(err, pbsproto.CodeUnknownNode) || errors.Is(err, pbsproto.ErrUnsafe) {
			return r.readNodes(ctx)
		}
		if err != nil {
			return err
		}
		r.putNode(o)
		delete(r.staleNodes, name)
	}
	return nil
}
