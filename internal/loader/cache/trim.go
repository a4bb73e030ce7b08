package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// The cache's bounds, which docs/command.md tells users of.
const (
	maxAge       = 5 * 24 * time.Hour // since an entry's last use, as in the go command's cache
	maxBytes     = 512 << 20          // dozens of versions of a large project
	trimInterval = time.Hour
)

const (
	entrySuffix = ".graphvet"
	trimStamp   = "trimmed" + entrySuffix
)

// ours matches entries, and the temporary files of runs that were killed. The
// user may have named a folder that holds other things.
var ours = regexp.MustCompile(`^[0-9a-f]{64}` + regexp.QuoteMeta(entrySuffix) + `(-\w+)?$`)

// Trim removes the entries that have not been used for some days, and the least
// recently used ones of a cache that is too large. It looks at most once an hour.
func (c *Cache) Trim() { c.trim(maxBytes) }

func (c *Cache) trim(room int64) {
	stamp := filepath.Join(c.dir, trimStamp)
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()).Abs() < trimInterval {
		return
	}
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil && ours.MatchString(e.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, f := range files {
		if room -= f.Size(); room < 0 || time.Since(f.ModTime()) > maxAge {
			_ = os.Remove(filepath.Join(c.dir, f.Name()))
		}
	}
	_ = os.Remove(stamp)
	_ = os.WriteFile(stamp, nil, 0o666)
}
