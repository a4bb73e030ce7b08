//go:build !unix

package ledger

import "os"

// mapFile need not map anything where the watcher sees no captures.
func mapFile(_ *os.File, size int) ([]byte, error) { return make([]byte, size), nil }
