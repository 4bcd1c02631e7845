package pbssim

import "lanai/pbsproto"

// SetQueryOtherJobs says whether users may see each other's jobs, as they may at first.
func (s *Server) SetQueryOtherJobs(allowed bool) (err error) {
	defer s.lock()()
	value := "False"
	if allowed {
		value = "True"
	}
	s.attrs, err = s.apply(s.attrs, pbsproto.Attrs{pbsproto.Set("query_other_jobs", value)}, func(string) bool { return true })
	return err
}
