//go:build unix

package process

import "syscall"

const (
	kill      = syscall.SIGKILL
	terminate = syscall.SIGTERM
	pause     = syscall.SIGSTOP
	resume    = syscall.SIGCONT
)

func (p *Process) signalGroup(signal syscall.Signal) {
	select {
	case <-p.ended: // the id may belong to another process by now
	default:
		_ = syscall.Kill(-p.child.PID(), signal) // the group may be empty
	}
}
