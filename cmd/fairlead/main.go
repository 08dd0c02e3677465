// Command fairlead is a control plane for a fleet of Kubernetes clusters.
package main

import (
	"os"

	"github.com/fairlead-io/fairlead/internal/cli"
)

func main() { os.Exit(cli.Main()) }
