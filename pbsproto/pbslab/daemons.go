package pbslab

import "syscall"

func (l *Lab) serverPID() string { return l.readPID(l.Home + "/server_priv/server.lock") }

// SignalServer sends pbs_server a signal: SIGSTOP freezes it, and SIGCONT thaws it.
func (l *Lab) SignalServer(signal syscall.Signal) {
	l.t.Helper()
	l.kill(l.serverPID(), signal)
}

// StopServer shuts pbs_server down, and leaves the jobs running.
func (l *Lab) StopServer() {
	l.t.Helper()
	pid := l.serverPID()
	_ = l.Command("root", "qterm", "-t", "quick").Run() // 2.5 reports failure although it stops
	l.awaitEnd("pbs_server", pid)
}

func (l *Lab) awaitEnd(name, pid string) {
	l.t.Helper()
	l.Eventually(name+" has ended", func() bool {
		return l.Command("root", "test", "-e", "/proc/"+pid+"/exe").Run() != nil
	})
}

// StartServer starts pbs_server again, and waits until it answers. Its nodes
// are down until their MOMs next report.
func (l *Lab) StartServer() {
	l.t.Helper()
	l.Run("sh", "-c", "pbs_server </dev/null >/dev/null")
	c := l.Client()
	defer c.Close()
	l.Eventually("pbs_server answers", func() bool {
		_, err := c.Connect(l.t.Context())
		return err == nil
	})
}

// RestartServer is StopServer followed by StartServer.
func (l *Lab) RestartServer() {
	l.t.Helper()
	l.StopServer()
	l.StartServer()
}

// SignalMOM sends a node's pbs_mom a signal, such as SIGSTOP. After SIGKILL it waits
// until the MOM has ended.
func (l *Lab) SignalMOM(node string, signal syscall.Signal) {
	l.t.Helper()
	c := l.Client()
	defer c.Close()
	status, err := c.Node(l.t.Context(), node)
	l.must(err)
	pid := l.readPID(l.Home + "/mom_priv/mom" + status.Get("mom_service_port") + ".lock")
	l.kill(pid, signal)
	if signal == syscall.SIGKILL {
		l.awaitEnd("pbs_mom", pid)
	}
}
