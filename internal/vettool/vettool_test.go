package vettool

import (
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
