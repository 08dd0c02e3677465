// Package version says which build this is.
package version

import (
	"runtime/debug"
	"strings"
)

// String is the module version that Go stamped into the binary, or "dev". It is a valid image tag.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || !strings.HasPrefix(info.Main.Version, "v") {
		return "dev"
	}
	return strings.ReplaceAll(info.Main.Version, "+", "-")
}
