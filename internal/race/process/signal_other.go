//go:build !unix

package process

const (
	kill = iota
	terminate
	pause
	resume
)

// signalGroup is never reached, since Start refuses on these systems.
func (*Process) signalGroup(int) {}
