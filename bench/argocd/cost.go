package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// cost is in seconds. On a busy machine the processor time says more than the time that passed.
type cost struct {
	elapsed float64
	// cpu is that of this process and its children, and ours is the hub's and the agent's part of it.
	cpu, ours float64
}

// meter returns a function that gives the cost since now.
func meter() func() cost {
	start, before := time.Now(), processorTime()
	return func() cost {
		elapsed, now := time.Since(start).Seconds(), processorTime()
		return cost{elapsed, now.cpu - before.cpu, now.ours - before.ours}
	}
}

func processorTime() (c cost) {
	const ticksPerSecond = 100
	self := strconv.Itoa(os.Getpid())
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file) // the process may have ended
		name, rest, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(rest); len(fields) > 12 && (fields[1] == self || strings.HasPrefix(name, self+" ")) {
			user, _ := strconv.ParseFloat(fields[11], 64)
			system, _ := strconv.ParseFloat(fields[12], 64)
			c.cpu += (user + system) / ticksPerSecond
			if strings.HasSuffix(name, "("+filepath.Base(*program)) {
				c.ours += (user + system) / ticksPerSecond
			}
		}
	}
	return c
}
