package guard

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// processTable names the set of processes that this one can see by id, or is empty where that cannot be told.
var processTable = sync.OnceValue(func() string {
	boot, err1 := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err2 := os.Readlink("/proc/self/ns/pid")
	if err1 != nil || err2 != nil {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(append(boot, namespace...)))
})

// newIdentity returns a Lease holder's name: HOST_TABLE_PID_RANDOM.
func newIdentity() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s_%s_%d_%.8s", host, processTable(), os.Getpid(), rand.Text())
}

// knownDead reports whether a holder was a process on this machine that no longer exists.
func knownDead(identity string) bool {
	host, _ := os.Hostname()
	rest, local := strings.CutPrefix(identity, host+"_"+processTable()+"_")
	digits, _, _ := strings.Cut(rest, "_")
	pid, err := strconv.Atoi(digits)
	if !local || processTable() == "" || err != nil || pid <= 0 {
		return false
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
