package pbsproto

import (
	"fmt"

	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

// Limits on one reply, far above what the largest clusters send.
const (
	maxReplyBytes = 4 << 30
	maxObjects    = 10_000_000
)

type request struct {
	kind      wire.Request
	body      []byte
	extension string
	expect    wire.Choice  // of a successful reply; zero takes any
	visit     func(Object) // receives a status reply's objects, whose Attrs are reused
}

type reply struct {
	protocol int64
	choice   wire.Choice
	text     string   // a job id, a server name or a message
	ids      []string // of SelectJobs
	counts   []int64  // of ResourceQuery: for each question the nodes available, and then those allocated, reserved and down
	objects  int      // how many were visited, even if the reply then broke off
}

func appendHeader(b []byte, protocol int64, kind wire.Request, user string) []byte {
	b = dis.AppendInt(dis.AppendInt(b, wire.Batch), protocol)
	return dis.AppendString(dis.AppendInt(b, int64(kind)), user)
}

func (q request) appendTo(b []byte, protocol int64, user string) []byte {
	b = append(appendHeader(b, protocol, q.kind, user), q.body...)
	return appendOptional(b, q.extension)
}

// readReply decodes one reply. A server's refusal comes back as an *Error.
func readReply(r *dis.Reader, visit func(Object)) (reply, error) {
	var p reply
	if family := r.Int(); family != wire.Batch {
		r.Fail(fmt.Errorf("%w: protocol %d is not Torque's batch protocol", ErrProtocol, family))
	}
	p.protocol = r.Int()
	code := Code(r.Int())
	r.Int() // an auxiliary code
	switch p.choice = wire.Choice(r.Int()); p.choice {
	case wire.ReplyNone:
	case wire.ReplyQueued, wire.ReplyReady, wire.ReplyCommitted, wire.ReplyText, wire.ReplyLocated:
		p.text = r.Text()
	case wire.ReplySelected:
		for n := r.Count(maxObjects); n > 0 && r.Err() == nil; n-- {
			p.ids = append(p.ids, r.Text())
		}
	case wire.ReplyAvailable:
		for n := 4 * r.Count(maxObjects); n > 0 && r.Err() == nil; n-- {
			p.counts = append(p.counts, r.Int())
		}
	case wire.ReplyStatus:
		var o Object
		for n := r.Count(maxObjects); n > 0 && r.Err() == nil; n-- {
			r.Int() // the kind, which the request implies
			o.Name = r.Text()
			o.Attrs = ReadAttrs(r, o.Attrs[:0])
			if r.Err() == nil && code == 0 && visit != nil {
				visit(o)
				p.objects++
			}
		}
	default:
		r.Fail(fmt.Errorf("%w: unknown kind of reply %d", ErrProtocol, p.choice))
	}
	if r.Err() != nil {
		return p, r.Err()
	}
	if code != 0 {
		return p, &Error{Code: code, Text: p.text, protocol: p.protocol}
	}
	return p, nil
}
