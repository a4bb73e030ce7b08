package golist

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTagsInGOFLAGS(t *testing.T) {
	for flags, want := range map[string][]string{
		"-mod=mod":                nil,
		"-mod=mod -tags=a,b -v":   {"a", "b"},
		"-tags=a --tags=b":        {"b"},
		"'-tags=a b' -v":          {"a", "b"},
		"-ldflags=-X=main.-tags=": nil,
	} {
		assert.Equal(t, want, (&Lister{env: env{GOFLAGS: flags}}).Default().Tags, flags)
	}
}

func TestMatcher(t *testing.T) {
	match := matcher("a.b/c/...")
	assert.True(t, match("a.b/c"))
	assert.True(t, match("a.b/c/d/e"))
	assert.False(t, match("a.b/cd"))
	assert.False(t, match("axb/c"))
	assert.True(t, matcher("a/.../gpu")("a/b/c/gpu"))
}

func TestNewerGoIsRefusedWithTheRemedy(t *testing.T) {
	ours := language(runtime.Version())
	for _, version := range []string{"", "go", "go1.13", ours, ours + ".99", ours + "rc1"} {
		assert.NoError(t, TooNew("it needs", version), version)
	}
	want := " go1.999, but graphvet was built with " + ours + "; install graphvet again with go1.999 or later"
	listing := &Listing{Packages: map[string]*Package{"m": {Name: "m", Module: &Module{Path: "m", GoVersion: "1.999.1"}}}}
	assert.EqualError(t, new(Lister).Validate(listing), "module m needs"+want)
	assert.EqualError(t, (&Lister{env: env{GOVERSION: "devel go1.999-abcdef"}}).NewerToolchain(), "the go command is"+want)
}

func TestExplainDropsDownloads(t *testing.T) {
	assert.EqualError(t, explain("go: downloading a v1.0.0\ngo: updates to go.mod needed\n"), "go: updates to go.mod needed")
}
