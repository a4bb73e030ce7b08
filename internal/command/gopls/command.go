// Package gopls builds a gopls that has the graphvet analyzer inside. Stock
// gopls has no way to load one.
package gopls

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"golang.org/x/mod/semver"
)

// ErrUsage is wrapped by the errors for a wrong command line.
var ErrUsage = errors.New("usage: graphvet gopls install [-o FILE] [-version VERSION]")

const help = `

Builds gopls with graphvet inside, so that findings and their fixes show in an
editor, and prints the editor's setting. It needs the go command and, the first
time, the network. Your own gopls stays as it is.

  -o FILE           where to put it (default: graphvet-gopls, where "go install" puts programs)
  -version VERSION  the release of gopls, such as v0.24.0 or latest (default: that of the gopls
                    in PATH, or else the newest that your Go can build)
`

// Command runs "graphvet gopls" with the words that follow. Progress goes to
// stderr. After printing help it returns flag.ErrHelp.
func Command(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("gopls", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	target := flags.String("o", "", "")
	version := flags.String("version", "", "")
	isInstall := len(args) > 0 && args[0] == "install"
	if isInstall {
		args = args[1:]
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(stdout, ErrUsage.Error()+help)
		return err
	case err != nil:
		return fmt.Errorf("%w\n%w", err, ErrUsage)
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q\n%w", flags.Arg(0), ErrUsage)
	case !isInstall:
		return ErrUsage
	}
	release := cmp.Or(*version, usersRelease())
	if semver.IsValid("v" + release) {
		release = "v" + release
	}
	path, err := install(ctx, release, *target, stderr)
	if err != nil {
		return err
	}
	_, err = io.WriteString(stdout, settings(path))
	return err
}

func settings(path string) string {
	// A JSON string is also one in TOML. Lua has \u escapes of another form,
	// but JSON needs them only for control characters.
	var quoted strings.Builder
	enc := json.NewEncoder(&quoted)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(path) // a string always encodes
	return fmt.Sprintf(`Installed %[1]s. Point your editor at it, and restart the language server.

VS Code, in settings.json:

    "go.alternateTools": { "gopls": %[1]s }

Neovim 0.11 or later, in init.lua:

    vim.lsp.config("gopls", { cmd = { %[1]s }, filetypes = { "go", "gomod", "gowork" }, root_markers = { "go.work", "go.mod" } })
    vim.lsp.enable("gopls")

Helix, in languages.toml:

    [language-server.gopls]
    command = %[1]s

Run this command again after you upgrade graphvet or Go.
`, strings.TrimSpace(quoted.String()))
}
