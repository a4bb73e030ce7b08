package gopls

import (
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// usersRelease returns the version of the gopls in PATH, or "" if there is none
// or it was built from a checkout.
func usersRelease() string {
	path, err := exec.LookPath("gopls")
	if err != nil {
		return ""
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil || info.Main.Path != goplsModule || info.Main.Sum == "" {
		return ""
	}
	return info.Main.Version
}

// A source is one release of gopls in the module cache.
type source struct{ Version, Dir string }

// tooNewError is a release that the go command is too old to build.
type tooNewError struct{ release, needs, have string }

func (e tooNewError) Error() string {
	return fmt.Sprintf("gopls %s needs Go %s, but the go command is %s; install that Go, set GOTOOLCHAIN=auto, "+
		"or name an older gopls with -version", e.release, e.needs, e.have)
}

var needsToolchain = regexp.MustCompile(`@(\S+) requires go >= (\S+) \(running go ([^;)]+)`)

// fetch downloads a version of gopls, which may be a query such as "latest".
func (b *builder) fetch(ctx context.Context, version string) (source, error) {
	out, err := b.goCommand(ctx, b.work, "mod", "download", "-json", goplsModule+"@"+version)
	var answer struct {
		source
		Error string
	}
	if json.Unmarshal(out, &answer) == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	if err == nil {
		return answer.source, nil
	}
	if m := needsToolchain.FindStringSubmatch(err.Error()); m != nil {
		return source{}, tooNewError{m[1], m[2], m[3]}
	}
	return source{}, cannotDownload("gopls "+version, err)
}

// fetchNewest downloads the newest release that the go command can build.
func (b *builder) fetchNewest(ctx context.Context) (source, error) {
	out, err := b.goCommand(ctx, b.work, "list", "-m", "-versions", "-e", "-f", `{{join .Versions " "}}`, goplsModule+"@v0.0.0")
	releases := slices.DeleteFunc(strings.Fields(string(out)), func(v string) bool { return semver.Prerelease(v) != "" })
	if err != nil || len(releases) == 0 {
		return b.fetch(ctx, "latest") // which will say what is wrong
	}
	var src source
	for _, release := range slices.Backward(releases) {
		if src, err = b.fetch(ctx, release); !errors.As(err, new(tooNewError)) {
			break
		}
	}
	return src, err
}

func cannotDownload(what string, cause error) error {
	return fmt.Errorf("cannot download %s; check the version, the network and GOPROXY:\n%w", what, cause)
}
