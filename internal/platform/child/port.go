package child

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// These lie below the ports that the kernel hands out itself, so that no other socket lands on one before a
// program has bound it, or while the program restarts.
const firstPort, ports = 20000, 10000

var (
	portOffset = rand.Int64N(ports)
	portsTried atomic.Int64
)

// FreePort returns a port on which nothing listens at host. Calls in one process take the ports in turn.
func FreePort(host string) (port string, err error) {
	for range ports {
		port = strconv.FormatInt(firstPort+(portOffset+portsTried.Add(1))%ports, 10)
		if err = ProbePort(host, port); err == nil {
			return port, nil
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

// ProbePort returns nil if a program could listen there now.
func ProbePort(host, port string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	return listener.Close()
}
