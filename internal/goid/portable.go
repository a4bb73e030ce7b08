//go:build !(amd64 || arm64) || !gc || purego

package goid

func word(uintptr) uint64 { return parse() }

func locate() uintptr { return 0 }
