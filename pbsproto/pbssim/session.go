package pbssim

import (
	"errors"
	"net"
	"time"

	"lanai/pbsproto"
	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

const (
	maxRequestBytes = 32 << 20
	firstPlainPort  = 1024
)

// errHangUp closes the connection with no reply.
var errHangUp = errors.New("hang up")

// session is one client's connection.
type session struct {
	socket  net.Conn
	port    int
	vouched string    // the user for whom someone has vouched
	draft   *draft    // a submission that is not committed yet
	reply   replyBody // the buffers are kept between requests
	out     []byte
}

type replyBody struct {
	choice  wire.Choice
	count   int // of ids or objects
	payload []byte
}

func (r *replyBody) text(choice wire.Choice, text string) {
	r.choice, r.payload = choice, dis.AppendString(r.payload[:0], text)
}

func (r *replyBody) object(kind pbsproto.Kind, name string, attrs pbsproto.Attrs) {
	r.count++
	r.payload = attrs.AppendDIS(dis.AppendString(dis.AppendInt(r.payload, int64(kind)), name))
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		c := &session{socket: socket, port: socket.RemoteAddr().(*net.TCPAddr).Port}
		unlock := s.lock()
		if s.faults.stopped {
			_ = socket.Close()
		} else {
			s.sessions[c] = struct{}{}
			s.workers.Go(func() { s.serve(c) })
		}
		unlock()
	}
}

func (s *Server) serve(c *session) {
	defer func() {
		_ = c.socket.Close()
		defer s.lock()()
		delete(s.sessions, c)
	}()
	r := dis.NewReader(c.socket)
	for {
		r.Begin(maxRequestBytes)
		q, err := s.readRequest(r)
		if r.Err() != nil || q.kind == wire.Disconnect {
			return
		}
		switch {
		case err == nil:
			if !s.answer(c, q) {
				return
			}
		case s.is6(): // 6.1 does not answer what it cannot decode
		default:
			if _, err := c.socket.Write(s.encodeReply(c, err)); err != nil || s.is2() {
				return
			}
		}
	}
}

// answer handles one request, and reports whether the connection stays open.
func (s *Server) answer(c *session, q *request) bool {
	unlock := s.lock()
	s.requests[q.kind]++
	frozen, before := s.faults.frozen, s.faults.before
	unlock()
	if frozen {
		<-s.ctx.Done()
		return false
	}
	if before != nil {
		before(q.kind, q.id)
	}

	if s.is2() {
		s.oneByOne.Lock()
	}
	unlock = s.lock()
	c.reply = replyBody{choice: wire.ReplyNone, payload: c.reply.payload[:0]}
	err := s.admit(c, q)
	if err == nil {
		err = s.dispatch(c, q)
	}
	keep, cut := s.faults.takeCut(q.kind)
	unlock()
	if s.is2() {
		s.oneByOne.Unlock()
	}

	if errors.Is(err, errHangUp) {
		return false
	}
	out := s.encodeReply(c, err)
	if cut {
		out = out[:max(0, min(int(keep*float64(len(out))), len(out)-1))]
	} else if q.kind == wire.AsyModifyJob && !s.is4() {
		out = append(out, out...)
	}
	if _, err := c.socket.Write(out); err != nil {
		return false
	}
	return !cut && !errors.Is(err, pbsproto.CodeBusy) && (!s.is2() || !errors.Is(err, pbsproto.CodeBadCredential))
}

func (s *Server) protocol() int64 {
	if s.is2() {
		return 1
	}
	return 2
}

func (s *Server) encodeReply(c *session, err error) []byte {
	var code, aux int64
	if err != nil {
		refusal, ok := errors.AsType[*pbsproto.Error](err)
		if !ok {
			refusal = &pbsproto.Error{Code: pbsproto.CodeSystem, Text: err.Error()}
		}
		code = int64(refusal.Code)
		c.reply.text(wire.ReplyText, refusal.Text)
	}
	if c.reply.choice == wire.ReplySelected {
		aux = int64(c.reply.count)
	}
	out := c.out[:0]
	for _, n := range []int64{wire.Batch, s.protocol(), code, aux, int64(c.reply.choice)} {
		out = dis.AppendInt(out, n)
	}
	if c.reply.choice == wire.ReplySelected || c.reply.choice == wire.ReplyStatus {
		out = dis.AppendInt(out, int64(c.reply.count))
	}
	c.out = append(out, c.reply.payload...)
	return c.out
}
