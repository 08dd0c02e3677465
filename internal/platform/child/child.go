// Package child runs programs that cannot outlive this process, even when it is killed with SIGKILL.
// That promise needs Linux; elsewhere Start refuses. It covers the program itself, not what the program forks.
// Start returns a Process, through which the caller signals it and waits for its end.
package child

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// Process is a started program.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start runs cmd in a process group of its own, so that Ctrl-C reaches only the parent, which picks the order of
// stopping.
func Start(cmd *exec.Cmd) (*Process, error) {
	if err := tieToParent(cmd); err != nil {
		return nil, err
	}
	if cmd.WaitDelay == 0 {
		cmd.WaitDelay = time.Second // a grandchild may keep the output pipes open
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel sends the death signal when the forking thread ends, so that thread must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	return p, nil
}

// StartLogged is Start with both outputs appended to a private file.
func StartLogged(cmd *exec.Cmd, logFile string) (*Process, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return Start(cmd)
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait blocks until the program has ended and says how.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal sends sig to the program.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill ends the program's process group with SIGKILL and waits for the program.
func (p *Process) Kill() {
	select {
	case <-p.done: // the id may belong to another process by now
	default:
		killGroup(p.PID())
		<-p.done
	}
}

// Tail returns the last lines of a log file, for error messages.
func Tail(logFile string, lines int) string {
	const window = 16 << 10
	f, err := os.Open(logFile)
	if err != nil {
		return err.Error()
	}
	defer f.Close()
	_, _ = f.Seek(-window, io.SeekEnd) // fails on a shorter file, which is then read whole
	data, _ := io.ReadAll(f)
	all := bytes.Split(bytes.TrimSpace(data), []byte("\n"))
	return string(bytes.Join(all[max(0, len(all)-lines):], []byte("\n")))
}
