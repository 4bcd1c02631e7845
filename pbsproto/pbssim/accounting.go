package pbssim

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"lanai/pbsproto"
)

// accountingLog writes one file a day. Records reach it when the server's lock is released.
type accountingLog struct {
	dir     string
	zone    *time.Location // nil for this machine's
	day     string
	file    *os.File
	pending bytes.Buffer
	err     error
}

func (l *accountingLog) flush() {
	if l.pending.Len() == 0 {
		return
	}
	var err error
	if l.file == nil {
		l.file, err = os.OpenFile(filepath.Join(l.dir, l.day), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	}
	if err == nil {
		_, err = l.pending.WriteTo(l.file)
	}
	l.pending.Reset()
	l.err = cmp.Or(l.err, err)
}

func (l *accountingLog) close() error {
	l.flush()
	if l.file != nil {
		l.err, l.file = cmp.Or(l.err, l.file.Close()), nil
	}
	return l.err
}

// SetLogZone puts the server in a time zone, which shows only in its accounting log.
func (s *Server) SetLogZone(zone *time.Location) {
	defer s.lock()()
	s.log.zone = zone
}

// record logs one of the types Q, S, E, D, R, A, C and T. As in Torque, the job's
// name, account and resources are written as they are, with any spaces and newlines.
func (s *Server) record(kind byte, j *job) {
	if kind == 'S' && j.firstStart != 0 {
		kind = 'T'
	}
	l := &s.log
	if l.dir == "" {
		return
	}
	now := s.now.In(cmp.Or(l.zone, time.Local))
	if day := now.Format("20060102"); day != l.day {
		_ = l.close() // kept in l.err
		l.day = day
	}
	fmt.Fprintf(&l.pending, "%s;%c;%s;", now.Format("01/02/2006 15:04:05"), kind, j.id)
	switch kind {
	case 'Q':
		l.pending.WriteString("queue=" + j.queue.name)
	case 'D':
		l.pending.WriteString("requestor=root@" + s.options.Name)
	case 'C':
		l.pending.WriteString("Checkpointed and held")
	case 'T':
		l.pending.WriteString("Restart from checkpoint")
	case 'S':
		s.recordStart(j)
	case 'E':
		s.recordStart(j)
		s.recordEnd(j)
	}
	l.pending.WriteByte('\n')
}

func (s *Server) recordStart(j *job) {
	w := &s.log.pending
	fmt.Fprintf(w, "user=%s group=%s ", j.user, j.group)
	if account := j.attrs.Get("Account_Name"); account != "" {
		fmt.Fprintf(w, "account=%s ", account)
	}
	fmt.Fprintf(w, "jobname=%s queue=%s ctime=%d qtime=%d etime=%d ", j.name, j.queue.name, j.created, j.queued, j.eligible)
	if s.is6() {
		fmt.Fprintf(w, "start_count=%d ", j.starts)
	}
	fmt.Fprintf(w, "start=%d owner=%s@%s exec_host=%s ", j.started, j.user, s.options.Name, j.execHost)
	for _, a := range j.attrs {
		if a.Name == resourceList {
			fmt.Fprintf(w, "%s.%s=%s ", a.Name, a.Resource, a.Value)
		}
	}
	if tasks := j.attrs.Get("L_Request"); tasks != "" {
		fmt.Fprintf(w, "Resource_Request_2.0=%s ", tasks)
	}
}

func (s *Server) recordEnd(j *job) {
	w := &s.log.pending
	fmt.Fprintf(w, "session=%d ", j.rank)
	if !s.is2() {
		fmt.Fprintf(w, "total_execution_slots=%d unique_node_count=%d ", j.cores(), len(j.allocations))
	}
	fmt.Fprintf(w, "end=%d Exit_status=%s", j.completed, j.exitStatus)
	if s.is2() {
		return
	}
	for _, a := range s.resourcesUsed(j, pbsproto.Attrs{}) {
		if seconds, ok := parseSeconds(a.Value); ok && a.Resource == "cput" && s.is6() {
			a.Value = fmt.Sprint(seconds)
		}
		fmt.Fprintf(w, " %s.%s=%s", a.Name, a.Resource, a.Value)
	}
}
