package e2e

import (
	"io"
	"net"
	"sync/atomic"
)

const proxyPort = "15101"

// proxy stands between lanai and pbs_server, inside the cluster.
type proxy struct {
	cutEvery     atomic.Int64 // of so many pieces of replies, one ends halfway with its connection
	pieces, cuts atomic.Int64
}

func (s *site) startProxy() *proxy {
	p, listener, dial, ctx := &proxy{}, s.Listen("127.0.0.1:"+proxyPort), s.Config().Dial, s.t.Context()
	go func() {
		for port := 0; ; port++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			// The server takes a privileged port for root's, as lanai's own was.
			server, err := dial(ctx, &net.Dialer{LocalAddr: &net.TCPAddr{Port: 100 + port%400}}, "tcp4", "head:15001")
			if err != nil {
				client.Close()
				continue
			}
			go func() {
				defer server.Close()
				_, _ = io.Copy(server, client)
			}()
			go p.relayReplies(client, server)
		}
	}()
	return p
}

func (p *proxy) relayReplies(client, server net.Conn) {
	defer client.Close()
	for piece := make([]byte, 64<<10); ; {
		n, err := server.Read(piece)
		if err != nil {
			return
		}
		if every := p.cutEvery.Load(); every > 0 && p.pieces.Add(1)%every == 0 {
			p.cuts.Add(1)
			_, _ = client.Write(piece[:n/2])
			return
		}
		if _, err := client.Write(piece[:n]); err != nil {
			return
		}
	}
}
