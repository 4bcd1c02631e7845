package pbsproto

import (
	"context"
	"fmt"

	"lanai/pbsproto/dis"
	"lanai/pbsproto/internal/wire"
)

// WouldGiveGPUs asks a 6.x server whether it would give a job one core and so many GPUs of a
// node now. It changes nothing. No attribute shows the count that the server goes by.
func (c *Client) WouldGiveGPUs(ctx context.Context, node string, gpus int) (bool, error) {
	if err := On(Host{Name: node, Cores: 1, GPUs: gpus}).Check(); err != nil {
		return false, err
	}
	p, err := c.read(ctx, func(Version) request {
		const handle, questions = 0, 1
		body := dis.AppendString(dis.AppendInt(dis.AppendInt(nil, handle), questions), fmt.Sprintf("nodes=1:%s:gpus=%d", node, gpus))
		return request{kind: wire.ResourceQuery, body: body, expect: wire.ReplyAvailable}
	})
	return len(p.counts) > 0 && p.counts[0] == 1, err
}
