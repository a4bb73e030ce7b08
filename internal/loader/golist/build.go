package golist

import (
	"slices"
	"strings"
)

// ExperimentTag starts the build tags that GOEXPERIMENT sets.
const ExperimentTag = "goexperiment."

// Build is the settings that decide which files belong to a package.
type Build struct {
	GOOS, GOARCH string
	Cgo          bool
	// Tags may hold experiments. Setting one as a tag selects the same files as
	// GOEXPERIMENT does, and cannot fail on a toolchain that lacks it.
	Tags []string
}

// Has reports whether the build sets a tag, or is for the system or processor of that name.
func (b Build) Has(tag string) bool {
	return tag == b.GOOS || tag == b.GOARCH || tag == "cgo" && b.Cgo || slices.Contains(b.Tags, tag)
}

func (b Build) cgoSetting() string {
	if b.Cgo {
		return "CGO_ENABLED=1"
	}
	return "CGO_ENABLED=0"
}

func (b Build) environ() []string {
	return []string{"GOOS=" + b.GOOS, "GOARCH=" + b.GOARCH, b.cgoSetting()}
}

func (b Build) flags() []string { return []string{"-tags=" + strings.Join(b.Tags, ",")} }

// Settings returns what a user whose build is base must set to get b, such as
// "GOOS=windows -tags=cuda". It is empty if they are the same.
func (b Build) Settings(base Build) string {
	var words []string
	if b.GOOS != base.GOOS {
		words = append(words, "GOOS="+b.GOOS)
	}
	if b.GOARCH != base.GOARCH {
		words = append(words, "GOARCH="+b.GOARCH)
	}
	if b.Cgo != base.Cgo {
		words = append(words, b.cgoSetting())
	}
	var tags, experiments []string
	for _, tag := range slices.Sorted(slices.Values(b.Tags)) {
		if name, ok := strings.CutPrefix(tag, ExperimentTag); ok && !slices.Contains(base.Tags, tag) {
			experiments = append(experiments, name)
		} else {
			tags = append(tags, tag)
		}
	}
	if len(experiments) > 0 {
		words = append(words, "GOEXPERIMENT="+strings.Join(experiments, ","))
	}
	if !slices.Equal(tags, slices.Sorted(slices.Values(base.Tags))) {
		words = append(words, "-tags="+strings.Join(tags, ","))
	}
	return strings.Join(words, " ")
}

// SplitTags splits the value of a -tags flag as the go command does.
func SplitTags(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(`, '"`, r) })
}
