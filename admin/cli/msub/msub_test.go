package msub

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// standInQsub says on standard error what it was given.
const standInQsub = `#!/bin/sh
script=-
for word; do
	case $word in /*) script=$word word=${word##*/};; fail) echo refused >&2; exit 7;; esac
	printf '<%s>' "$word" >&2
done
echo >&2
cat "$script" >&2
echo "a filter's remark"
echo 12.head.example.org
`

func TestSubmit(t *testing.T) {
	dir, temporary := t.TempDir(), t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("TMPDIR", temporary)
	if err := errors.Join(os.WriteFile("qsub", []byte(standInQsub), 0o700), os.WriteFile("job.sh", []byte("#MSUB -N a\nrun\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	const remark = "a filter's remark\n"
	for _, c := range []struct{ line, stdin, stdout, stderr, fault string }{
		{line: "--xml job.sh", stdout: `<Data><job JobID="12"></job></Data>` + "\n", stderr: "<job.sh>\n#PBS -N a\nrun\n" + remark},
		{stdin: "#PBS -A x\n#MOAB -q b\nrun", stdout: "12\n", stderr: "\n#PBS -A x\n#PBS -q b\nrun" + remark},
		{line: "-EVlnodes=2 -N --xml job.sh one -h two", stdout: "12\n", stderr: "<-V><-l><nodes=2><-N><--xml><-h><-F><one two><job.sh>\n#PBS -N a\nrun\n" + remark},
		{line: "-I", stdin: "typed", stdout: remark + "12.head.example.org\n", stderr: "<-I>\ntyped"},
		{stdin: "cd ${MOAB_SUBMITDIR}", stdout: "12\n", stderr: "msub: the script uses MOAB_SUBMITDIR, which will not be set; Torque sets PBS_JOBID, PBS_O_WORKDIR and the like\n\ncd ${MOAB_SUBMITDIR}" + remark},
		{line: "-q fail job.sh", stderr: "<-q>refused\n", fault: "exit status 7"},
		{line: "nosuch.sh", fault: "no such file"},
		{line: "job.sh -l", fault: "-l needs a value"},
		{line: "-K job.sh", fault: "no equivalent"},
		{line: "--stagein=x job.sh", fault: "no option"},
		{line: "job.sh it's", fault: "with -F"},
	} {
		var stdout, stderr strings.Builder
		err := Submit(t.Context(), strings.Fields(c.line), strings.NewReader(c.stdin), &stdout, &stderr)
		if stdout.String() != c.stdout || stderr.String() != c.stderr || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("msub %s: %q, %q, %v", c.line, stdout.String(), stderr.String(), err)
		}
		if _, failed := errors.AsType[*exec.ExitError](err); failed != (c.fault == "exit status 7") {
			t.Errorf("msub %s: the error %v does not tell whether qsub ran", c.line, err)
		}
	}
	if left, _ := filepath.Glob(temporary + "/*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestOnlyTheLeadingDirectivesChange(t *testing.T) {
	const body = "cat > next.sh <<E\n#MSUB -N next\nE\n"
	got := forQsub([]byte("#!/bin/sh\n\n  #MSUB -l nodes=1\n##MSUB -h\n#MSUB -E\n#MOAB -E -F 'a -E b' -V\n#MSUBMIT\n" + body))
	if want := "#!/bin/sh\n\n#PBS -l nodes=1\n##MSUB -h\n\n#PBS -F 'a -E b' -V\n#MSUBMIT\n" + body; string(got) != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
