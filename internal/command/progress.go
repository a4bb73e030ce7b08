package command

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/graphvet/graphvet/internal/command/report"
)

const (
	progressDelay    = time.Second // a short run shows nothing
	progressInterval = 100 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// progress keeps the current step on one line of a terminal.
type progress struct {
	step       atomic.Pointer[string]
	quit, done chan struct{}
}

func startProgress(w io.Writer, width int) *progress {
	p := &progress{quit: make(chan struct{}), done: make(chan struct{})}
	p.set("starting")
	go func() {
		defer close(p.done)
		start := time.Now()
		for wait := progressDelay; ; wait = progressInterval {
			select {
			case <-time.After(wait):
				line := []rune(fmt.Sprintf("graphvet: %ds, %s", time.Since(start)/time.Second, report.Plain(*p.step.Load())))
				// A line that wrapped could not be erased.
				fmt.Fprint(w, eraseLine, string(line[:min(len(line), width-1)]))
			case <-p.quit:
				if wait != progressDelay {
					fmt.Fprint(w, eraseLine)
				}
				return
			}
		}
	}()
	return p
}

func (p *progress) set(step string) { p.step.Store(&step) }

// stop erases the line.
func (p *progress) stop() {
	close(p.quit)
	<-p.done
}

func terminalWidth(w io.Writer) int {
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
}
