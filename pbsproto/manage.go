package pbsproto

import (
	"context"
	"fmt"
	"strings"

	"lanai/pbsproto/internal/wire"
)

// Command is what a Manage request does.
type Command int

// The commands.
const (
	CommandCreate Command = iota
	CommandDelete
	CommandSet
	CommandUnset
)

// Manage creates, deletes or changes the server, a queue or a node, as qmgr
// does. It refuses to touch a node's gpus, since some values crash the server.
func (c *Client) Manage(ctx context.Context, command Command, kind Kind, name string, attrs ...Attr) error {
	for _, a := range attrs {
		if kind == KindNode && strings.EqualFold(strings.TrimSpace(a.Name), "gpus") {
			return fmt.Errorf("%w: changing a node's gpus can crash pbs_server; edit its nodes file", ErrUnsafe)
		}
	}
	return c.send(ctx, manage(wire.Manager, command, kind, name, attrs...))
}

// SetOffline drains a node, or puts it back in service.
func (c *Client) SetOffline(ctx context.Context, node string, offline bool) error {
	op := OpRemove
	if offline {
		op = OpAdd
	}
	return c.setNode(ctx, node, Attr{Name: "state", Value: "offline", Op: op})
}

// SetNote sets a node's note, or with "" clears it. Torque 2.5 and 4.2 refuse
// a note with a newline or of more than 256 bytes.
func (c *Client) SetNote(ctx context.Context, node, note string) error {
	return c.setNode(ctx, node, Set("note", note))
}

func (c *Client) setNode(ctx context.Context, node string, change Attr) error {
	if !plainName(node) || node == "ALL" { // the server takes "", "ALL" and ":property" for many nodes
		return fmt.Errorf("%w: %q is not a node's name", ErrUnsafe, node)
	}
	return c.Manage(ctx, CommandSet, KindNode, node, change)
}
