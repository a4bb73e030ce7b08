//go:build !unix

package atomicfile

import (
	"io/fs"
	"os"
)

// canStandIn is true where a FileInfo tells of neither owners nor links.
func canStandIn(*os.File, fs.FileInfo) bool { return true }
