package main

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"slices"
)

// readBinary refuses a binary that would not start on the platform, or not without a C library.
func readBinary(path string, want platform) ([]byte, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Go program: %w", path, err)
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	if got := (platform{settings["GOOS"], settings["GOARCH"]}); got != want {
		return nil, fmt.Errorf("%s is for %s/%s: say so with --platforms", path, got.os, got.arch)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if file, err := elf.NewFile(bytes.NewReader(data)); err == nil && slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return nil, fmt.Errorf("%s needs a C library: build it with CGO_ENABLED=0", path)
	}
	return data, nil
}
