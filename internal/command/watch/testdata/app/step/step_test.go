package step

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) { os.Exit(m.Run()) }

func TestFaulty(*testing.T) { Capture(true) }

func TestFixed(*testing.T) { Capture(false) }
