// Package version names this build.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// Version is the release's. The Python package, in pyproject.toml, has the same.
const Version = "0.1.0"

// Long adds what a bug report needs: the commit, if the build knew it, the compiler and the platform.
func Long() string {
	commit := ""
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				commit = fmt.Sprintf("commit %.12s, ", setting.Value) + commit
			} else if setting.Key == "vcs.modified" && setting.Value == "true" {
				commit += "modified, "
			}
		}
	}
	return fmt.Sprintf("%s (%s%s, %s/%s)", Version, commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
