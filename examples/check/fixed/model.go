// Package fixed is package faulty without its mistakes.
package fixed

import (
	"errors"
	"net/http"
	"runtime"
	"sync"

	"github.com/graphvet/graphvet/examples/check/gpu"
)

// Model serves copies of a recorded graph.
type Model struct {
	mu     sync.Mutex // even a clone needs the graph to itself
	stream gpu.Stream
	graph  gpu.Graph
}

// Record captures one step.
func (m *Model) Record(buffer uintptr) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := m.stream.Begin(gpu.ThreadLocal); err != nil {
		return err
	}
	work := m.stream.Zero(buffer, 4096) // recorded, so there is nothing to wait for
	m.graph, err = m.stream.End()
	return errors.Join(work, err)
}

func (m *Model) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, err := m.graph.Clone(); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
