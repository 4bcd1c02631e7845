package pbsproto

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

func decode(message string, visit func(Object)) (*dis.Reader, reply, error) {
	r := dis.NewReader(strings.NewReader(message))
	p, err := readReply(r, visit)
	return r, p, err
}

// captured returns the messages that went one way, ">" or "<", in the recorded traffic of real servers.
func captured(t *testing.T, direction string) map[string]string {
	shared := os.Getenv("LANAI_SHARED")
	if shared == "" {
		t.Skip("needs recorded traffic: set LANAI_SHARED")
	}
	files, _ := filepath.Glob(filepath.Join(shared, "torque", "captures", "*", "*.txt"))
	messages := map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(text), "\n") {
			if quoted, ok := strings.CutPrefix(line, direction+` "+2`); ok {
				if messages[fmt.Sprintf("%s:%d", file, i+1)], err = strconv.Unquote(`"+2` + quoted); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	if len(messages) == 0 {
		t.Fatalf("no recorded traffic under %s", shared)
	}
	return messages
}

func TestCapturedRepliesDecode(t *testing.T) {
	replies := captured(t, "<")
	for where, message := range replies {
		r, _, err := decode(message, func(o Object) {
			if o.Name == "" || !strings.Contains(message, o.Name) {
				t.Errorf("%s: an object named %q", where, o.Name)
			}
			for _, a := range o.Attrs {
				if !strings.Contains(message, string(appendOptional([]byte(a.Name), a.Resource))+string(dis.AppendString(nil, a.Value))) {
					t.Errorf("%s: %v is not in the reply", where, a)
				}
			}
		})
		if r.Err() != nil || r.Buffered() > 0 {
			t.Errorf("%s: %v, with %d bytes left", where, err, r.Buffered())
		}
		for _, length := range []int{len(message) / 2, len(message) - 1} {
			if _, _, err := decode(message[:length], nil); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%s, cut at %d: %v", where, length, err)
			}
		}
	}
	t.Logf("%d replies", len(replies))
}

func TestRequestsMatchCapturedOnes(t *testing.T) {
	sent := map[string]bool{}
	for _, message := range captured(t, ">") {
		sent[message] = true
	}
	v6 := ParseVersion("6.1.3")
	for _, q := range []request{
		statusRequest(wire.StatusServer, "", []string{"pbs_version"}, nil),
		JobQuery{Where: Attrs{InState("R")}, Attrs: []string{"job_state", "exec_host"}}.request(v6, nil),
		JobQuery{SummarizeArrays: true}.request(v6, nil),
		{kind: wire.SelectJobs, body: Attrs{InQueue("gpu")}.AppendDIS(nil)},
		runRequest(wire.RunJob, "35.head", On(Host{Name: "n001", Cores: 2, GPUs: 1}).String()),
		manage(wire.ModifyJob, CommandSet, KindJob, "66.head", SetResource("neednodes", "n001:ppn=1")),
	} {
		if message := string(q.appendTo(nil, 2, "root")); !sent[message] {
			t.Errorf("the recordings lack %q", message)
		}
	}
}

func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		"+2+2+0+0+1", "+2+15+15021+0+72+18Invalid credential", "+2+2+0+1+5+1+766.head", "+2+2+0+0+67+9999999",
		"+2+2+0+0+6+1+2+61.head+12+23+8Walltime+1+9Remaining+3598+0",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message string) {
		_, p, _ := decode(message, func(o Object) {
			again := ReadAttrs(dis.NewReader(bytes.NewReader(o.AppendDIS(nil))), nil)
			if !slices.Equal(again, o.Attrs) {
				t.Fatalf("%v became %v", o.Attrs, again)
			}
		})
		if len(p.ids)+p.objects > len(message) {
			t.Fatalf("%d items from %d bytes", len(p.ids)+p.objects, len(message))
		}
	})
}

func BenchmarkDecode50000Jobs(b *testing.B) {
	const jobs = 50_000
	message := dis.AppendInt([]byte("+2+2+0+0+6"), jobs)
	for i := range jobs {
		at := strconv.Itoa(1_800_000_000 + i/10)
		message = Attrs{
			Set("Job_Name", "job"+strconv.Itoa(i)), Set("Job_Owner", fmt.Sprintf("user%d@head", i%100)), Set("job_state", "Q"),
			Set("queue", "batch"), Set("ctime", at), Set("mtime", at), Set("qtime", at), Set("etime", at), Set("Hold_Types", "n"),
			Set("Priority", "0"), Set("euser", fmt.Sprintf("user%d", i%100)), Set("egroup", "users"), Set("Rerunable", "True"),
			SetResource("nodes", "1:ppn=4:gpus=1"), SetResource("neednodes", "1:ppn=4:gpus=1"), SetResource("nodect", "1"),
			SetResource("walltime", "01:00:00"),
		}.AppendDIS(dis.AppendString(dis.AppendInt(message, int64(KindJob)), strconv.Itoa(i)+".head"))
	}
	b.SetBytes(int64(len(message)))
	b.ReportAllocs()
	for b.Loop() {
		if p, err := readReply(dis.NewReader(bytes.NewReader(message)), func(Object) {}); err != nil || p.objects != jobs {
			b.Fatal(p.objects, err)
		}
	}
}
