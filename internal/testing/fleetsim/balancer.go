package fleetsim

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Balancer is the plainest of load balancers: it gives each connection to the next hub that takes it. It has no health
// check, so it goes on picking a frozen hub.
type Balancer struct {
	net.Listener
	backends []string
	next     atomic.Uint32
	open     sync.Map // net.Conn -> nil
}

// NewBalancer listens on a free loopback port until it is closed.
func NewBalancer(backends ...string) (*Balancer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b := &Balancer{Listener: listener, backends: backends}
	go func() {
		for front, err := b.Accept(); err == nil; front, err = b.Accept() {
			go b.pass(front)
		}
	}()
	return b, nil
}

// Cut breaks every connection, and with it any reply that is under way.
func (b *Balancer) Cut() {
	for conn := range b.open.Range {
		_ = conn.(net.Conn).Close()
	}
}

func (b *Balancer) pass(front net.Conn) {
	b.open.Store(front, nil)
	defer b.open.Delete(front)
	defer front.Close()
	first := int(b.next.Add(1))
	for i := range b.backends {
		back, err := net.Dial("tcp", b.backends[(first+i)%len(b.backends)])
		if err != nil {
			continue
		}
		pipe := func(to, from net.Conn) {
			// The wrappers keep io.Copy from splicing, which would take four more descriptors a connection.
			_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 4<<10))
			_, _ = to.Close(), from.Close()
		}
		go pipe(front, back)
		pipe(back, front)
		return
	}
}
