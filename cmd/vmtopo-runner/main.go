// Command vmtopo-runner is the benchmark that vmtopo starts beside the GPUs. It is a
// program of its own because it loads CUDA and NCCL, and vmtopo stays static.
package main

import (
	"os"

	"github.com/vmtopo/vmtopo/internal/runner"
)

func main() { os.Exit(runner.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
