package maui

import (
	"errors"
	"fmt"
	"strings"

	"lanai/conf"
	"lanai/sched/units"
)

// Change returns a copy of cfg with one setting changed. The name is one of
// lanai's dotted keys, or in capitals one of Maui's parameters, as in
// Change(cfg, "USERCFG[bob]", "MAXPROC=4"). Nothing changes unless all of it can.
func Change(cfg *conf.Config, name, value string) (*conf.Config, error) {
	if word, _, _ := strings.Cut(name, "["); word != strings.ToUpper(word) {
		return cfg.With(name, value)
	}
	statements := parseStatements("", name+" "+value)
	if len(statements) != 1 || statements[0].name == includeWord {
		return nil, errors.New("give one parameter and its value, as in RESERVATIONDEPTH 2 or backfill.depth 2")
	}
	c := newConverter(nil)
	c.statement(statements[0])
	c.finishLines()
	for _, n := range c.notes {
		switch {
		case n.dropped():
			return nil, errors.New(units.Printable(fmt.Sprintf("%.200s: %s: %s", n.Text, n.Verdict, strings.Join(n.Details, "; "))))
		case len(n.Keys) == 0:
			return nil, errors.New(units.Printable(fmt.Sprintf("%.200s: its meaning depends on the rest of a maui.cfg; use one of the dotted keys that showconfig lists", n.Text)))
		}
	}
	for _, t := range c.out.tables {
		for _, s := range t.settings {
			var err error
			if cfg, err = cfg.With(t.header()+"."+s.key, s.value); err != nil {
				return nil, err
			}
		}
	}
	return cfg, nil
}
