package wire

// SSHSoftware is the name by which lanai's SSH client and server know each other.
const SSHSoftware = "lanai"

// SSHVersion is the version line that each of them sends.
const SSHVersion = "SSH-2.0-" + SSHSoftware

// RequestInput tells lanai's own client to start sending its standard input.
const RequestInput = "input@lanai"

// Payloads of session requests (RFC 4254, section 6).
type (
	PTYRequest struct {
		Term                         string
		Columns, Rows, Width, Height uint32
		Modes                        string
	}
	WindowChange struct{ Columns, Rows, Width, Height uint32 }
	EnvRequest   struct{ Name, Value string }
	ExecRequest  struct{ Command string }
	ExitStatus   struct{ Code uint32 }
)
