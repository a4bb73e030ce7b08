//go:build !linux

package lockedgraph

// isHostAddress reports whether the word lies where heaps and stacks do.
func isHostAddress(word uint64) bool { return word>>32 != 0 && word>>48 == 0 }
