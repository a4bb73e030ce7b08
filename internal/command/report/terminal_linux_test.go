package report

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// onTerminal returns what a pseudo-terminal receives of the report.
func onTerminal(t *testing.T, r Report) string {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("no pseudo-terminal:", err)
	}
	defer master.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_WRONLY|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	require.NoError(t, Write(terminal, Text, r))
	require.NoError(t, terminal.Close())
	shown, _ := io.ReadAll(master) // ends in EIO, now that the other side is closed
	return strings.ReplaceAll(string(shown), "\r\n", "\n")
}

func TestATerminalGetsSourceLinesAndColourUnlessRefused(t *testing.T) {
	r := sample(t)
	for _, c := range []struct {
		term, noColour string
		colour         bool
	}{{"xterm", "", true}, {"xterm", "1", false}, {"dumb", "", false}} {
		t.Setenv("TERM", c.term)
		t.Setenv("NO_COLOR", c.noColour)
		require.Equal(t, excerpts(t, r, c.colour), onTerminal(t, r))
	}
}
