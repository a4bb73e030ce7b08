package ledger

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// maxOpen is how many open captures are kept on file.
const maxOpen = 4096

// Writer is one process's end of the ledger. It is never closed.
type Writer struct {
	announce bool

	mu    sync.Mutex
	log   *json.Encoder
	slots []slot          // mapped, so that a capture costs no system call
	sites map[uint64]bool // false for one whose finding is ignored
}

// Join adds the process to the folder's ledger.
func Join(dir string) (*Writer, Settings, error) {
	settings, err := ReadSettings(dir)
	if err != nil {
		return nil, settings, err
	}
	table, err := os.CreateTemp(dir, "*"+openSuffix)
	if err != nil {
		return nil, settings, err
	}
	defer table.Close()
	memory, err := mapFile(table, maxOpen*int(unsafe.Sizeof(slot{})))
	if err != nil {
		return nil, settings, fmt.Errorf("mapping %s: %w", table.Name(), err)
	}
	log, err := os.Create(strings.TrimSuffix(table.Name(), openSuffix) + logSuffix)
	if err != nil {
		return nil, settings, err
	}
	slots := unsafe.Slice((*slot)(unsafe.Pointer(&memory[0])), maxOpen)
	return &Writer{announce: settings.Announce, log: json.NewEncoder(log), slots: slots, sites: map[uint64]bool{}}, settings, nil
}

func (w *Writer) write(r record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.announce && r.Notice != "" {
		fmt.Fprintf(os.Stderr, "graphvet watch: %s\n", r.Notice)
	}
	err := w.log.Encode(r)
	if err == nil {
		return
	}
	fmt.Fprintf(os.Stderr, "graphvet watch: cannot pass a result on: %v\n", err)
	if r.Found != nil {
		os.Exit(FindingsStatus) // or the run would pass as clean
	}
}

// Active notes that a CUDA call was seen.
func (w *Writer) Active() { w.write(record{Active: true}) }

// Halted notes that the watcher is ending the process, whose open captures are not its fault.
func (w *Writer) Halted() { w.write(record{Halted: true}) }

// Notice passes a message on. Blind says that it is why nothing is watched.
func (w *Writer) Notice(text string, blind bool) { w.write(record{Notice: text, Blind: blind}) }

// Failed notes that a file which the user asked for could not be written.
func (w *Writer) Failed(err error) { w.write(record{Notice: err.Error(), Failed: true}) }

// Disturbed notes that watching may have changed what the program did.
func (w *Writer) Disturbed(err error) {
	w.write(record{Notice: err.Error(), Failed: true, Disturbed: true})
}

// Found notes a finding that the process has already printed.
func (w *Writer) Found(f report.Finding) { w.write(record{Found: &f}) }

// Opened notes a capture, and returns the number to give to Closed, or 0. leak gives
// the finding if it is never ended, or nil for none, and is called once a site.
// Calls of Opened and Closed must take turns.
func (w *Writer) Opened(site uint64, leak func() *report.Finding, goroutine, thread, stream uint64) int {
	site = max(site, 1)
	wanted, seen := w.sites[site]
	if !seen {
		f := leak()
		wanted = f != nil
		w.sites[site] = wanted
		w.write(record{Site: site, IfStill: f})
	}
	for i := 0; wanted && i < len(w.slots); i++ {
		if w.slots[i].Site == 0 {
			w.slots[i] = slot{site, goroutine, thread, stream}
			return i + 1
		}
	}
	return 0
}

// Closed notes the end of a capture.
func (w *Writer) Closed(number int) { w.slots[number-1].Site = 0 }
