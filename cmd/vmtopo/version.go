package main

import (
	"runtime/debug"
	"strings"
)

// stampedVersion is set by the Makefile, through the linker.
var stampedVersion string

func version() string {
	info, _ := debug.ReadBuildInfo()
	return versionOf(stampedVersion, info)
}

// versionOf falls back on the module's version, which "go install" records.
func versionOf(stamped string, info *debug.BuildInfo) string {
	switch {
	case stamped != "":
		return stamped
	case info != nil && strings.HasPrefix(info.Main.Version, "v"):
		return info.Main.Version[1:]
	}
	return "unknown"
}
