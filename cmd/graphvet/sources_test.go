package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/disk"
)

// nativeModule returns the module without app/work.cu, and the text of that file.
func nativeModule(t *testing.T, keep twin) (*module, string) {
	m := newModule(t, "native", keep)
	m.env = append(m.env, "CGO_ENABLED=1")
	text := m.read("app/work.cu")
	require.NoError(t, os.Remove(m.path("app/work.cu")))
	return m, text
}

func (m *module) link(target, name string) {
	if err := os.Symlink(target, m.path(name)); err != nil {
		m.t.Skip("no symbolic links:", err)
	}
}

func TestSourcesAsPeopleSaveThem(t *testing.T) {
	named := func(name string) func(*module, string) {
		return func(m *module, text string) { m.write(name, text) }
	}
	replacing := func(old, with string) func(*module, string) {
		return func(m *module, text string) { m.write("app/work.cu", strings.ReplaceAll(text, old, with)) }
	}
	included := func(as string) func(*module, string) {
		return func(m *module, text string) {
			m.write("app/x/y/impl.h", text)
			m.write("app/work.cu", `#include "`+as+`"`)
		}
	}
	for name, save := range map[string]func(m *module, text string){
		"UTF-16": func(m *module, text string) {
			data, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"))))
			require.NoError(m.t, err)
			m.write("app/work.cu", string(data))
		},
		"CR":                       replacing("\n", "\r"),
		"space after a backslash":  replacing("\\\n", "\\ \t\n"),
		"no-break spaces":          replacing("\t", "\u00a0"),
		"include with backslashes": included(`x\y\impl.h`),
		"include in another case":  included(`X/y/Impl.H`),
		".CU":                      named("app/WORK.CU"),
		".C":                       named("app/work.C"),
		".c++":                     named("app/work.c++"),
		"linked folder": func(m *module, text string) {
			m.write("elsewhere/work.cu", text)
			m.link("../elsewhere", "app/kernels")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, keep := range twins() {
				m, text := nativeModule(t, keep)
				save(m, text)
				r := m.graphvet("./...")
				assert.Equal(t, m.want, m.findings(r.stdout), r)
				assert.Empty(t, r.stderr)
			}
		})
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	huge := func(name, start string) func(*module) {
		return func(m *module) {
			m.write(name, start)
			require.NoError(m.t, os.Truncate(m.path(name), disk.MaxSize+1))
		}
	}
	for want, save := range map[string]func(*module){
		`work\.cu:1: .*not text`:           func(m *module) { m.write("app/work.cu", "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x03") },
		`work\.cu:1: .*no such file`:       func(m *module) { m.link("nowhere", "app/work.cu") },
		`work\.cu:1: .*not a regular file`: func(m *module) { m.link(os.DevNull, "app/work.cu") },
		`work\.cu:1: .*larger than 64 MB`:  huge("app/work.cu", ""),
		`data\.go:1: .*larger than 64 MB`:  huge("app/data.go", "package app\n\nvar data = 1\n"),
		`data\.inc:1: .*larger than 64 MB`: func(m *module) {
			m.write("app/work.cu", `#include "data.inc"`)
			huge("app/data.inc", "")(m)
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			m, _ := nativeModule(t, fixed)
			save(m)
			r := m.graphvet("./...")
			assert.Equal(t, 4, r.status, r)
			assert.Regexp(t, want, r.stderr)
		})
	}
}

func TestOverlay(t *testing.T) {
	t.Parallel()
	m := newModule(t, "fixable", fixed)
	saved := m.read("app/app.go")
	unsaved := newModule(t, "fixable", faulty)
	m.write("overlay.json", fmt.Sprintf(`{"Replace": {"app/app.go": %q, %q: %[1]q}}`, unsaved.path("app/app.go"), m.path("added/app.go")))
	m.env = append(m.env, "GOFLAGS=-overlay=overlay.json")
	want := []string{strings.Replace(unsaved.want[0], "app/", "added/", 1), unsaved.want[0]}

	r := m.graphvet("-fix", "./...")
	assert.Equal(t, want, m.findings(r.stdout), r)
	assert.Equal(t, saved, m.read("app/app.go"), "a fix is for the text that was analysed")
	assert.NoDirExists(t, filepath.Join(m.root, "added"))

	m.graphvet("-write-baseline", "known.json", "./app")
	assert.Equal(t, result{}, unsaved.graphvet("-baseline", m.path("known.json"), "./..."), "an entry holds the line that was analysed")

	m.write("overlay.json", "{")
	r = m.graphvet("./...")
	assert.Equal(t, 1, r.status, r)
	assert.Contains(t, r.stderr, "overlay")
}
