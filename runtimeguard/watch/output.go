package watch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/rt/ledger"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// sink keeps the methods of event.Sink out of the Watcher's API.
type sink struct{ w *Watcher }

func (s sink) Enter(c *event.Call) bool {
	w := s.w
	if w.ledger != nil && !w.active.Load() && c.API.IsDriver() && !w.active.Swap(true) {
		w.ledger.Active()
	}
	if w.options.Provoke && c.API.Op == cudaapi.EndCapture {
		provoke()
	}
	return w.detector.Enter(c)
}

func (s sink) Exit(c *event.Call) { s.w.detector.Exit(c) }

func (w *Watcher) write(f report.Finding) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.findings = append(w.findings, f)
	_, err := io.WriteString(w.options.Output, f.String())
	if w.options.JSON != nil {
		err = errors.Join(err, json.NewEncoder(w.options.JSON).Encode(f))
	}
	if w.ledger != nil {
		w.ledger.Found(f)
	}
	if err != nil && w.failed == nil {
		w.failed = fmt.Errorf("writing a finding: %w", err)
	}
}

func (w *Watcher) handle(f report.Finding) {
	if w.options.Handler != nil {
		w.options.Handler(f)
	}
	if w.options.Halt {
		if w.ledger != nil {
			w.ledger.Halted()
		}
		os.Exit(ledger.FindingsStatus)
	}
}

// notice passes on what is not a finding.
func (w *Watcher) notice(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	blind := errors.Is(err, ErrNotWatching)
	if blind {
		w.blind = err
	}
	disturbed := errors.Is(err, event.ErrDisturbed)
	if disturbed && w.failed == nil {
		w.failed = event.ErrDisturbed
	}
	switch {
	case w.ledger == nil:
		fmt.Fprintf(w.options.Output, "graphvet watch: %v\n", err)
	case disturbed:
		w.ledger.Disturbed(err)
	default:
		w.ledger.Notice(err.Error(), blind)
	}
}
