// Package msub submits jobs that were written for Moab's msub.
//
// It only rewrites a script's directives and runs Torque's qsub, in the caller's own
// process and as the caller. It never speaks to the scheduler, so it can do nothing
// that the caller could not do with qsub.
package msub

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// Name is the command's name, and that of its link.
const Name = "msub"

// Submit runs qsub for msub's arguments. If qsub fails, it has said why, and the error is an [exec.ExitError].
func Submit(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	line, err := parseLine(args)
	if err != nil {
		return err
	}
	qsub := exec.CommandContext(ctx, "qsub", line.options...)
	qsub.Stdin, qsub.Stdout, qsub.Stderr = stdin, stdout, stderr
	if line.interactive && line.script == "" {
		return qsub.Run()
	}

	original, err := readScript(line.script, stdin)
	if err != nil {
		return err
	}
	script := forQsub(original)
	if name := moabVariable.Find(script); name != nil {
		fmt.Fprintf(stderr, "msub: the script uses %s, which will not be set; Torque sets PBS_JOBID, PBS_O_WORKDIR and the like\n", bytes.TrimLeft(name, "${"))
	}
	if line.script == "" {
		qsub.Stdin = bytes.NewReader(script)
	} else {
		// qsub names a job after its file, so the copy has the same name.
		dir, err := os.MkdirTemp("", Name)
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		path := filepath.Join(dir, filepath.Base(line.script))
		if err := os.WriteFile(path, script, 0o600); err != nil {
			return err
		}
		qsub.Args = append(qsub.Args, path)
	}
	if line.interactive {
		return qsub.Run()
	}
	qsub.Stdout = nil
	answer, err := qsub.Output()
	return errors.Join(err, printAnswer(stdout, stderr, string(answer), line.xml))
}

func readScript(path string, stdin io.Reader) ([]byte, error) {
	if path == "" {
		return io.ReadAll(stdin)
	}
	return os.ReadFile(path)
}

// jobID matches qsub's answer. Tools compare the id with those in showq, which has no server's name.
var jobID = regexp.MustCompile(`^(\d+(?:\[\])?)(?:\.[\w.-]+)?$`)

// printAnswer keeps standard output for the id. Whatever else a site's qsub says goes to standard error.
func printAnswer(stdout, stderr io.Writer, answer string, asXML bool) error {
	for line := range strings.Lines(answer) {
		match := jobID.FindStringSubmatch(strings.TrimSpace(line))
		if match == nil {
			fmt.Fprint(stderr, line)
			continue
		}
		text := []byte(match[1])
		if asXML {
			var data struct {
				XMLName xml.Name `xml:"Data"`
				Job     struct {
					ID string `xml:"JobID,attr"`
				} `xml:"job"`
			}
			data.Job.ID = match[1]
			text, _ = xml.Marshal(data) // these types cannot fail
		}
		if _, err := fmt.Fprintf(stdout, "%s\n", text); err != nil {
			return err
		}
	}
	return nil
}
