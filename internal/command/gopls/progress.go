package gopls

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/graphvet/graphvet/internal/command/report"
)

type step struct {
	what string
	run  func(context.Context) error
}

// runSteps names each step as it starts. On a terminal it also counts the seconds.
func runSteps(ctx context.Context, log io.Writer, steps []step) error {
	var tick <-chan time.Time
	if report.IsTerminal(log) {
		tick = time.Tick(time.Second)
	}
	for i, s := range steps {
		line := fmt.Sprintf("[%d/%d] %s", i+1, len(steps), s.what)
		fmt.Fprint(log, line)
		start, done := time.Now(), make(chan error)
		go func() { done <- s.run(ctx) }()
		var err error
		for running := true; running; {
			select {
			case <-tick:
				fmt.Fprintf(log, "\r%s (%.0f s)", line, time.Since(start).Seconds())
			case err = <-done:
				running = false
			}
		}
		fmt.Fprintln(log)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
