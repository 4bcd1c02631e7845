package command

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lanai/admin"
	"lanai/conf"
)

var changeparamSpec = &spec{
	name:     "changeparam",
	operands: "KEY VALUE...",
	summary:  "Change a setting until the next reload or restart",
	details: `The KEY is one of lanai.toml, with dots, or a parameter of maui.cfg. The value "default"
takes a key out. To keep a change, write it into the file.`,
	examples: []string{"changeparam user.bob.max_gpus 4", "changeparam 'USERCFG[bob]' MAXPROC=4"},
	role:     admin.Admin, anytime: true,
	minOperands: 1, maxOperands: many,
	complete: settingNames,
	prepare:  negativesAsOperands,
	define:   func(*pflag.FlagSet) action { return (*request).changeSetting },
}

// negativesAsOperands keeps -500 from being read as flags. It suits a command
// none of whose flags takes a value.
func negativesAsOperands(args []string) []string {
	if slices.Contains(args, "--") {
		return args
	}
	var flags, operands []string
	for _, arg := range args {
		if len(arg) > 1 && arg[0] == '-' && (arg[1] < '0' || arg[1] > '9') {
			flags = append(flags, arg)
		} else {
			operands = append(operands, arg)
		}
	}
	return slices.Concat(flags, []string{"--"}, operands)
}

type configChange struct {
	heading
	Changes     []settingChange `json:"changes"`
	NeedRestart []string        `json:"need_restart,omitempty"`
	Warnings    []string        `json:"warnings,omitempty"`

	done string
}

type settingChange struct {
	Key  string `json:"key"`
	From string `json:"from,omitempty"` // empty where it was not set
	To   string `json:"to,omitempty"`
}

func (r *request) changeSetting(operands []string) (result, error) {
	text := strings.TrimSpace(strings.Join(operands, " "))
	end := strings.IndexAny(text, " =")
	if end < 0 {
		return nil, usagef("give a key and its value")
	}
	key, value := text[:end], strings.TrimPrefix(strings.TrimSpace(text[end:]), "=")
	if err := r.daemon.Configure(r.ctx, r.Caller.Name, key, value); err != nil {
		return nil, faultsOf(err)
	}
	return r.configChange("parameters modified, until the next reload or restart"), nil
}

// configChange compares the configuration that the command began with to the one now in force.
func (r *request) configChange(done string) *configChange {
	before, after := r.view.Config, r.daemon.View().Config
	c := &configChange{Changes: []settingChange{}, Warnings: after.Warnings, done: done}
	old, now := settingsByKey(before), settingsByKey(after)
	for _, s := range slices.Concat(after.Settings(), before.Settings()) {
		if old[s.Key] != now[s.Key] {
			c.Changes = append(c.Changes, settingChange{s.Key, old[s.Key], now[s.Key]})
		}
	}
	c.Changes = distinctInOrder(c.Changes)
	return c
}

func settingsByKey(c *conf.Config) map[string]string {
	values := map[string]string{}
	for _, s := range c.Settings() {
		values[s.Key] = s.Value
	}
	return values
}

func (c *configChange) text(p *printer) {
	p.line("%s", c.done)
	for _, change := range c.Changes {
		p.line("  %s: %s -> %s", change.Key, cmp.Or(change.From, "unset"), cmp.Or(change.To, "unset"))
	}
	if len(c.Changes) == 0 {
		p.line("  nothing differs from before")
	}
	if len(c.NeedRestart) > 0 {
		p.tinted(yellow, "Only a restart puts these into effect: %s", strings.Join(c.NeedRestart, ", "))
	}
	for _, warning := range c.Warnings {
		p.tinted(yellow, "NOTE: %s", warning)
	}
}

// faultsOf gives each line of a configuration's error a line of its own.
func faultsOf(err error) error {
	return errors.Join(mapped(strings.Split(err.Error(), "\n"), errors.New)...)
}
