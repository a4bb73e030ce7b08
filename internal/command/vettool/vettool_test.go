package vettool

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInvoked(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("vet.cfg", nil, 0o666))
	require.NoError(t, os.Mkdir("folder.cfg", 0o777))
	for args, want := range map[string]bool{
		"-V=full": true, "-flags": true, "vet.cfg": true, "-json -enable=a vet.cfg": true,
		"": false, "./...": false, "./folder.cfg": false, "example.com/app.cfg": false, "run ./server vet.cfg": false,
	} {
		assert.Equal(t, want, Invoked(strings.Fields(args)), args)
	}
}

func TestPrepareRejectsWhatItCannotRead(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		`{"ImportPath": "p", "GoVersion": "go1.999"}`: "package p needs go1.999, but graphvet was built with",
		`{`: "vet.cfg: unexpected end",
	} {
		require.NoError(t, os.WriteFile("vet.cfg", []byte(text), 0o666))
		_, err := prepare("vet.cfg", nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestDeclarations(t *testing.T) {
	const imports = "package p\nimport (\n\"io\"\n\"math/rand/v2\"\n%s\"net/url\"\n%s\"os\"\n)\n"
	const kept = "var r rand.Source\nvar f = func(url struct{ Path string }) string { return url.Path }\n"
	short, ok := declarations([]byte(fmt.Sprintf(imports, "", "sys ") + kept + "func g(io.Reader) error { _, err := url.Parse(sys.Args[0]); return err }"))
	require.True(t, ok)
	assert.Equal(t, fmt.Sprintf(imports, "_ ", "_ ")+kept+"func g(io.Reader) error {for{}}", string(short))

	_, ok = declarations([]byte("package p\nimport . \"os\"\nfunc g() { Exit(0) }"))
	assert.False(t, ok)
}
