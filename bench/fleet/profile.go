package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-io/fairlead/internal/testing/fleetsim"
)

const profileSeconds = 15

// profiled runs a step. If profiles were asked for, it saves the programs' CPU time over the step's first seconds and
// their heaps at its end, and this process's own CPU time, which is the simulated agents'.
func profiled(site *fleetsim.Site, name string, step func() error, programs ...*fleetsim.Program) error {
	if *profiles == "" {
		return step()
	}
	if err := os.MkdirAll(*profiles, 0o755); err != nil {
		return err
	}
	own, err := os.Create(filepath.Join(*profiles, name+"-bench-cpu.pprof"))
	if err != nil {
		return err
	}
	defer own.Close()
	if err := pprof.StartCPUProfile(own); err != nil {
		return err
	}
	var fetches errgroup.Group
	save := func(kind, route string) {
		for _, p := range programs {
			fetches.Go(func() error {
				data, err := site.Get("http://" + p.Profiling + "/debug/pprof/" + route)
				if err != nil {
					return err
				}
				return os.WriteFile(filepath.Join(*profiles, fmt.Sprintf("%s-%s-%s.pprof", name, p.Command(), kind)), data, 0o644)
			})
		}
	}
	save("cpu", fmt.Sprintf("profile?seconds=%d", profileSeconds))
	err = step()
	pprof.StopCPUProfile()
	_ = fetches.Wait() // the next Wait returns the same error
	save("heap", "heap?gc=1")
	return errors.Join(err, fetches.Wait())
}
