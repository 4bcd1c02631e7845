package torque

import (
	"context"

	"lanai/pbsproto"
)

// SetOffline drains a node as pbsnodes -o does, or puts it back in service.
func (d *Driver) SetOffline(ctx context.Context, node string, offline bool) error {
	return d.quietly(func(client *pbsproto.Client) error { return client.SetOffline(ctx, node, offline) })
}
