package maui

import "strings"

// finishRequests has jobs' requests read as Maui read them.
func (c *converter) finishRequests() {
	t, match := c.out.table("requests", ""), c.deferred["JOBNODEMATCHPOLICY"]
	t.fallBack("ignore_unknown", "true", mauiDefault)
	if match.note == nil {
		t.fallBack("exact_nodes", "false", mauiDefault)
		return
	}
	policy := strings.ToUpper(match.value)
	if strings.Contains(policy, "EXACTPROC") {
		match.note.differs("a node with more cores than ppn may be used")
	}
	exact := "false"
	if strings.Contains(policy, "EXACTNODE") {
		exact = "true"
	}
	t.set("exact_nodes", exact, match.note)
}
