package cuda_test

import (
	"os"
	"testing"
)

func TestGreeting(t *testing.T) { t.Log(os.Getenv("GREETING")) }
