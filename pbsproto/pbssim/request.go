package pbssim

import (
	"slices"
	"strings"

	"lanai/pbsproto"
	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

type rights int

const (
	asUser rights = iota
	asOperator
	asManager
)

// request holds the fields of every type of request.
type request struct {
	kind      wire.Request
	user      string
	rights    rights
	id        string // a job, queue or node
	text      string // a destination, queue, signal or script
	number    int64  // a port or command
	object    pbsproto.Kind
	attrs     pbsproto.Attrs
	wanted    pbsproto.Attrs
	extension string
}

func (s *Server) readRequest(r *dis.Reader) (*request, error) {
	family, protocol := r.Int(), r.Int()
	q := &request{kind: wire.Request(r.Int()), user: r.Text()}
	if family != wire.Batch || protocol != s.protocol() || q.kind == wire.SelStatAttr && s.is2() {
		return q, refuse(pbsproto.CodeBadDIS, "Bad DIS based Request Protocol MSG=cannot decode message")
	}
	switch q.kind {
	case wire.Disconnect:
		return q, nil
	case wire.StatusServer, wire.StatusQueue, wire.StatusNode, wire.StatusJob:
		q.id, q.wanted = r.Text(), pbsproto.ReadAttrs(r, nil)
	case wire.SelectJobs, wire.SelStat:
		q.attrs = pbsproto.ReadAttrs(r, nil)
	case wire.SelStatAttr:
		q.attrs, q.wanted = pbsproto.ReadAttrs(r, nil), pbsproto.ReadAttrs(r, nil)
	case wire.RunJob, wire.AsyrunJob:
		q.id, q.text, q.number = r.Text(), r.Text(), r.Int()
	case wire.ModifyJob, wire.AsyModifyJob, wire.DeleteJob, wire.HoldJob, wire.ReleaseJob, wire.Manager:
		q.number, q.object, q.id, q.attrs = r.Int(), pbsproto.Kind(r.Int()), r.Text(), pbsproto.ReadAttrs(r, nil)
	case wire.RerunJob, wire.LocateJob, wire.ReadyToCommit, wire.Commit:
		q.id = r.Text()
	case wire.ResourceQuery:
		_, _, q.text = r.Int(), r.Int(), r.Text()
	case wire.SignalJob:
		q.id, q.text = r.Text(), r.Text()
	case wire.AuthenUser:
		q.number = r.Int()
	case wire.AltAuthenUser:
		q.number, q.text = r.Int(), r.Text()
	case wire.QueueJob, wire.QueueJob2:
		q.id, q.text, q.attrs = r.Text(), r.Text(), pbsproto.ReadAttrs(r, nil)
	case wire.JobScript, wire.JobScript2:
		_, _, _, q.id, q.text = r.Int(), r.Int(), r.Int(), r.Text(), r.Text()
	default:
		return q, refuse(pbsproto.CodeUnknownRequest, "Unknown request")
	}
	if r.Int() != 0 {
		q.extension = r.Text()
	}
	return q, nil
}

// admit decides whether the request is heard, and with what rights.
func (s *Server) admit(c *session, q *request) error {
	switch trust := s.options.Trust; {
	case s.faults.stopped:
		return errHangUp
	case s.faults.busy > 0:
		s.faults.busy--
		return refuse(pbsproto.CodeBusy, "Server is busy")
	case c.vouched != "" && c.vouched != q.user:
		return refuse(pbsproto.CodeBadCredential, "Invalid credential MSG=Users do not match")
	case c.vouched != "" || trust == TrustNames:
		q.rights = s.rightsOf(q.user)
	case trust == TrustEveryone || c.port < firstPlainPort:
		q.rights = asManager
	default:
		return refuse(pbsproto.CodeBadCredential, "Invalid credential")
	}
	return nil
}

func (s *Server) rightsOf(user string) rights {
	listed := func(list string) bool {
		return slices.ContainsFunc(strings.Split(s.attrs.Get(list), ","), func(entry string) bool {
			return strings.HasPrefix(entry, user+"@")
		})
	}
	switch {
	case user == "root" || listed("managers"):
		return asManager
	case listed("operators"):
		return asOperator
	}
	return asUser
}

func (q *request) needs(least rights) error {
	if q.rights < least {
		return refuse(pbsproto.CodeUnauthorized, "Unauthorized Request ")
	}
	return nil
}

func (s *Server) vouch(q *request) error {
	for c := range s.sessions {
		if int64(c.port) == q.number {
			c.vouched = q.user
			return nil
		}
	}
	if s.is2() {
		return refuse(pbsproto.CodeBadCredential, "Invalid credential MSG=Client connection not found")
	}
	return refuse(pbsproto.CodeConnectionAbsent, "Client connection not found.")
}

func (s *Server) dispatch(c *session, q *request) error {
	switch q.kind {
	case wire.StatusServer:
		return s.statusServer(q, &c.reply)
	case wire.StatusQueue:
		return s.statusQueues(q, &c.reply)
	case wire.StatusNode:
		return s.statusNodes(q, &c.reply)
	case wire.StatusJob, wire.SelStat, wire.SelStatAttr, wire.SelectJobs:
		return s.statusJobs(q, &c.reply)
	case wire.ResourceQuery:
		s.answerResourceQuery(q.text, &c.reply)
		return nil
	case wire.AuthenUser:
		return s.vouch(q)
	case wire.AltAuthenUser:
		return refuse(pbsproto.CodeBadCredential, "Invalid credential")
	case wire.Manager:
		return s.manage(q)
	case wire.QueueJob, wire.QueueJob2, wire.JobScript, wire.JobScript2, wire.ReadyToCommit, wire.Commit:
		return s.submitStep(c, q)
	}
	j, err := s.job(q.id)
	if err != nil {
		return err
	}
	if q.kind == wire.LocateJob {
		c.reply.text(wire.ReplyLocated, s.options.Name)
		return nil
	}
	if q.user != j.user && q.rights < asOperator {
		return q.needs(asOperator)
	}
	return s.control(q, j)
}
