//go:build !linux || !(amd64 || arm64)

package main

import "errors"

func load() (*binding, error) {
	return nil, errors.New("this example's binding is for Linux on amd64 and arm64")
}
