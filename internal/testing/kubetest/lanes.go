package kubetest

import (
	"strings"
	"sync"
	"testing"
)

// lanes lets a package's tests run side by side, each on shared control planes that no other uses meanwhile.
var lanes struct {
	sync.Mutex
	enabled bool
	byTest  map[string]int
	busy    map[int]bool
}

// MainInLanes is Main for a package whose tests mostly wait. A test becomes parallel when it first asks for a control
// plane, and Shared then gives it those of a free lane. The -parallel flag says how many lanes there are.
func MainInLanes(m interface{ Run() int }) int {
	lanes.enabled, lanes.byTest, lanes.busy = true, map[string]int{}, map[int]bool{}
	return Main(m)
}

// laneOf returns 0 for a test that has no lane: it runs before the parallel ones, and so alone.
func laneOf(t testing.TB) int {
	test, _, isSubtest := strings.Cut(t.Name(), "/")
	lanes.Lock()
	lane, has := lanes.byTest[test]
	lanes.Unlock()
	parallel, can := t.(interface{ Parallel() })
	if has || isSubtest || !can || !lanes.enabled {
		return lane
	}
	parallel.Parallel()
	lanes.Lock()
	defer lanes.Unlock()
	for lanes.busy[lane] {
		lane++
	}
	lanes.byTest[test], lanes.busy[lane] = lane, true
	t.Cleanup(func() {
		lanes.Lock()
		defer lanes.Unlock()
		delete(lanes.byTest, test)
		delete(lanes.busy, lane)
	})
	return lane
}
