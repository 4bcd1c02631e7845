package conf

import (
	"strings"
	"testing"
)

func TestAnAccountWorthNamingNeedsMembers(t *testing.T) {
	for _, setting := range []string{
		"priority = 5", `qos = ["high"]`, `default_qos = "high"`, "preemptor = true", "preemptible = false", "charge = 0.5",
		"share = 2", `target = "10%"`, "max_jobs = 3", "max_gpus = { soft = 1, hard = 2 }", `max_walltime = "1h"`, "max_waiting_jobs = 9",
	} {
		for _, name := range []string{"physics", `"*"`} {
			open := "[account." + name + "]\n" + setting + "\n"
			if _, err := Parse([]byte(open)); err == nil || !strings.Contains(err.Error(), "account."+name+`.users = ["*"]`) {
				t.Errorf("%s on the open account %s: %v", setting, name, err)
			}
			for _, members := range []string{`groups = ["lab"]`, `users = ["*"]`, `users = []`} {
				mustParse(t, open+members)
			}
		}
		mustParse(t, "[account.\"*\"]\nusers = []\n[account.physics]\n"+setting)
	}
	mustParse(t, "[account.guest]\nnode_access = 'exclusive'\npreemptible = true\npartitions = []")
}

func TestAnAccountWithAReservationNeedsMembers(t *testing.T) {
	const reservation = "[reservation.r]\nhosts = 'n1'\naccounts = ['*', 'physics']\n"
	if _, err := Parse([]byte(reservation)); err == nil || !strings.Contains(err.Error(), `account.physics.users = ["*"]`) {
		t.Errorf("a reservation for an open account: %v", err)
	}
	c := mustParse(t, reservation+"[account.physics]\nusers = ['ann']")
	for key, value := range map[string]string{
		"account.physics.users": "default", "account.physics": "default", "reservation.r.accounts": `["chem"]`, "account.chem.share": "2",
	} {
		if _, err := c.With(key, value); err == nil || !strings.Contains(err.Error(), "say who may use") {
			t.Errorf("changing %s to %s: %v", key, value, err)
		}
	}
}
