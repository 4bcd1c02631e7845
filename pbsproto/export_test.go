package pbsproto

import "context"

// StageIn copies a job's files to a destination ahead of its start, which ties the job there.
func (c *Client) StageIn(ctx context.Context, id string, d Destination) error {
	const stageIn = 48
	return c.send(ctx, runRequest(stageIn, id, d.String()))
}

// InferVersion asks the server for its release as if its pbs_version named none.
func (c *Client) InferVersion(ctx context.Context) (v Version, err error) {
	err = c.use(ctx, func(ctx context.Context, cn *conn) (bool, error) {
		v, err = cn.inferVersion(ctx)
		return false, err
	})
	return v, err
}
