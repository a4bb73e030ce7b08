//go:build linux

package integration

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	gomodule "golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

var release = gomodule.Version{Path: module, Version: "v0.1.0"}

// sourceFile is a file of the checkout, by its name in the module.
type sourceFile string

func (f sourceFile) Path() string                 { return string(f) }
func (f sourceFile) Lstat() (fs.FileInfo, error)  { return os.Lstat(filepath.Join(root, string(f))) }
func (f sourceFile) Open() (io.ReadCloser, error) { return os.Open(filepath.Join(root, string(f))) }

func proxyDir() string  { return filepath.Join(scratch, "proxy") }
func moduleZip() string { return filepath.Join(proxyDir(), module, "@v", release.Version+".zip") }

// needZip publishes the checkout on a module proxy in a folder. That fails if
// the checkout could not be a module zip.
var needZip = once(func(t *testing.T) {
	var files []zip.File
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (name == ".git" || name == ".gpu" || name == "bin"):
			return fs.SkipDir
		case !entry.IsDir() && name != ".git":
			files = append(files, sourceFile(name))
		}
		return err
	}))
	versions := folder{t: t, dir: filepath.Dir(moduleZip())}
	versions.write("list", release.Version+"\n")
	versions.write(release.Version+".info", `{"Version":"`+release.Version+`"}`)
	versions.write(release.Version+".mod", checkout(t).read("go.mod"))
	var data strings.Builder
	require.NoError(t, zip.Create(&data, release, files))
	versions.write(filepath.Base(moduleZip()), data.String())
})

// clone makes a git repository of the checkout's files as they are now.
func clone(t *testing.T, dir string) {
	t.Helper()
	needZip(t)
	require.NoError(t, zip.Unzip(dir, release, moduleZip()))
	folder{t: t, dir: dir}.run("chmod -R u+w . && git init -q && git add . && git commit -qm release && git tag " + release.Version)
}

func TestInstallOutsideTheCheckout(t *testing.T) {
	heavy(t)
	needZip(t)
	// Each case has a module cache of its own, filled from the user's and never from the network.
	checkout(t).run("go mod download")
	dependencies := "file://" + strings.TrimSpace(checkout(t).run("go env GOMODCACHE")) + "/cache/download"
	repository := filepath.Join(t.TempDir(), "graphvet")
	clone(t, repository)
	for name, env := range map[string][]string{
		"module zip": {"GOPROXY=file://" + proxyDir() + "," + dependencies, "GOPRIVATE=", "GONOPROXY="},
		"git URL": {"GOPROXY=" + dependencies, "GOPRIVATE=github.com/graphvet", "GONOPROXY=", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module},
	} {
		t.Run(name, func(t *testing.T) {
			home := empty(t)
			env = append(env, "GOMODCACHE="+home.path("cache"), "GOBIN="+home.path("bin"), "GOSUMDB=off", cached+" -modcacherw")
			p, _, want := project(t)
			p = p.with(env...)

			home.with(env...).run("go install " + module + "/cmd/graphvet@latest")
			require.Contains(t, home.run("bin/graphvet version"), release.Version)
			require.Contains(t, home.run("bin/graphvet explain graph-race"), "How to fix.")
			require.ElementsMatch(t, want, p.findings(p.expect(3, `"$GOBIN/graphvet" ./...`)))

			p.run("go get -tool " + module + "/cmd/graphvet@latest")
			require.ElementsMatch(t, want, p.findings(p.expect(3, "go tool graphvet ./...")))
			require.ElementsMatch(t, want, p.findings(p.expect(1, `tool=$(go tool -n graphvet) && GOFLAGS= go vet -vettool="$tool" ./...`)))

			app := empty(t).with(env...)
			app.write("main.go", checkout(t).read("internal/testkit/integration/testdata/simulator/main.go"))
			require.Equal(t, "ran 0 times in the capture, and 3 times in 3 launches\n",
				app.run("go mod init example.com/app 2>log && go get "+module+"/lockedgraph@latest 2>log && go run ."))

			if name == "module zip" {
				// The installed command watches and builds gopls after the source that it came from is gone.
				home.run("rm -rf cache && bin/graphvet gopls install -o .")
				plain := empty(t).with(env...)
				plain.write("go.mod", "module plain\n\ngo 1.26\n")
				plain.write("main.go", "package main\n\nfunc main() { println(\"it ran\") }\n")
				// Only the watcher can say either, with a GPU or without.
				require.Regexp(t, `(?s)(nothing is being watched.*it ran|it ran.*no CUDA call)`, plain.run(`"$GOBIN/graphvet" run .`))
				p, _, _ := project(t)
				require.Contains(t, p.with("GOPLS="+home.path("graphvet-gopls")).run(`"$GOPLS" check engine/race.go`), "[graph-race]")
			}
		})
	}
}
