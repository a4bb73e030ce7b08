//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"syscall"
)

// canStandIn gives temp the owner of old, and reports whether renaming it would lose nothing else.
func canStandIn(temp *os.File, old fs.FileInfo) bool {
	info, err := temp.Stat()
	if err != nil {
		return false
	}
	was, now := old.Sys().(*syscall.Stat_t), info.Sys().(*syscall.Stat_t)
	return was.Nlink <= 1 && (was.Uid == now.Uid && was.Gid == now.Gid || temp.Chown(int(was.Uid), int(was.Gid)) == nil)
}
