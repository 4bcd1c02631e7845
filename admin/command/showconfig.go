package command

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/conf"
)

var showconfigSpec = &spec{
	name:     "showconfig",
	operands: "[WORD...]",
	summary:  "Print the configuration in force, as TOML",
	details: `Without -v only what the site has set is shown, with any changes made by changeparam.
Words keep it to the keys that contain them, defaults included.`,
	examples: []string{"showconfig", "showconfig backfill"},
	anytime:  true, maxOperands: many,
	complete: settingNames,
	define: func(flags *pflag.FlagSet) action {
		verbose := flags.BoolP("verbose", "v", false, "show the defaults too")
		return func(r *request, operands []string) (result, error) { return r.showConfig(operands, *verbose) }
	},
}

type settingList struct {
	heading
	Path     string         `json:"path,omitempty"`
	Settings []conf.Setting `json:"settings"`
}

func (r *request) showConfig(words []string, verbose bool) (result, error) {
	settings := slices.DeleteFunc(r.view.Config.Settings(), func(s conf.Setting) bool {
		if len(words) == 0 {
			return s.Default && !verbose
		}
		return !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(s.Key), strings.ToLower(word)) })
	})
	if len(settings) == 0 && len(words) > 0 {
		return nil, notFound("key that contains", words[0], settingNames(r.view, nil))
	}
	return &settingList{Path: r.view.Config.Path, Settings: settings}, nil
}

func (c *settingList) text(p *printer) {
	p.line("# In force, from %s", cmp.Or(c.Path, "the defaults"))
	for _, s := range c.Settings {
		if s.Default {
			p.line("%s = %s  # default", s.Key, s.Value)
		} else {
			p.tinted(bold, "%s = %s", s.Key, s.Value)
		}
	}
}
