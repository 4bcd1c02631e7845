package torque

import (
	"fmt"
	"maps"
	"testing"

	"lanai/pbsproto"
	"lanai/sched"
	"lanai/sched/torque/request"
)

func object(pairs ...string) (o pbsproto.Object) {
	for i := 0; i < len(pairs); i += 2 {
		o.Attrs = append(o.Attrs, pbsproto.Set(pairs[i], pairs[i+1]))
	}
	return o
}

func TestSlotsOfEachVersion(t *testing.T) {
	for _, text := range []string{"0/7.head, 1/7.head, 2/8[1].head, 4/7.head", "0/7.head,1/7.head,2/8[1].head,4/7.head", "2/8[1].head,0-1,4/7.head"} {
		if got := readCoresByJob(text); !maps.Equal(got, map[string]int64{"7.head": 3, "8[1].head": 1}) {
			t.Errorf("%s: %v", text, got)
		}
	}
}

func TestNodeStates(t *testing.T) {
	for _, test := range []struct {
		node pbsproto.Object
		want string
	}{
		{object("state", "job-exclusive", "power_state", "Running", "status", "message=EVENT:fine,state=down"), "/"},
		{object("state", "down,offline", "note", "new disk"), "offline/new disk"},
		{object("state", "state-unknown,down"), "down/"},
		{object("state", "free", "power_state", "Hibernate"), "down/its power state is Hibernate"},
		{object("state", "free", "status", "gres=,message=ERROR: a,b=c, d,loadave=1"), "unhealthy/ERROR: a,b=c, d"},
		{object("state", "busy"), "busy/its MOM finds the load too high"},
	} {
		if s := readNodeStatus(test.node); string(s.state)+"/"+s.message != test.want {
			t.Errorf("%v: %s/%s", test.node, s.state, s.message)
		}
	}
}

func TestNodeResources(t *testing.T) {
	s := readNodeStatus(object("state", "free", "np", "4", "status", "rectime=5,size=1048576kb:3145728kb,physmem=2097152kb,totmem=? 0,gres=cuda:2+s:!/bin/x+big:yes,loadave=NaN"))
	n := (&nodeEntry{status: s}).translate(nodeContext{})
	if n.Capacity.String() != "4 cores, 2gb memory, 3gb disk, 2 cuda" || n.Unusable.Disk != 2*sched.GB || n.Load != 0 {
		t.Errorf("read %+v", n.Node)
	}
	silent := readNodeStatus(object("state", "down", "np", "4"))
	if silent.inherit(s); !silent.capacity.Equal(s.capacity) {
		t.Errorf("a silent node has %s", silent.capacity)
	}
}

func TestQueueNodes(t *testing.T) {
	site := &request.Site{Hosts: map[string]request.Platform{"a1": {}, "a2": {}, "b1.example.org": {}}}
	needs := func(o pbsproto.Object, value string) pbsproto.Object {
		o.Attrs = append(o.Attrs, pbsproto.Attr{Name: "resources_default", Resource: "neednodes", Value: value})
		return o
	}
	for _, test := range []struct {
		queue pbsproto.Object
		want  string
	}{
		{needs(object(), "1:ppn=2:gpu:ib"), "[gpu ib] []"},
		{needs(object(), "a1+a2"), "[] [a1 a2]"},
		{needs(object("acl_hosts", "a1"), "a2"), "[] [(none)]"},
		{object("acl_hosts", "b1,A2.example.org"), "[] [a2 b1.example.org]"},
		{object("acl_hosts", "-a2,a*"), "[] [a1]"},
		{object("acl_hosts", "gone"), "[] [(none)]"},
		{object("acl_hosts", "login", "acl_host_enable", "True"), "[] []"},
	} {
		if q := readQueue(test.queue, object(), site); fmt.Sprint(q.Properties, q.Hosts) != test.want {
			t.Errorf("%v: %v %v", test.queue, q.Properties, q.Hosts)
		}
	}
}
