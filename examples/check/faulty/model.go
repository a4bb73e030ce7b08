// Package faulty makes four common mistakes. Package fixed is the same without them.
package faulty

import (
	"net/http"
	"sync"

	"github.com/graphvet/graphvet/examples/check/gpu"
)

// Model serves copies of a recorded graph.
type Model struct {
	mu     sync.RWMutex
	stream gpu.Stream
	graph  gpu.Graph
}

func (m *Model) reset(buffer uintptr) error {
	if err := m.stream.Zero(buffer, 4096); err != nil {
		return err
	}
	return m.stream.Sync()
}

// Record captures one step.
func (m *Model) Record(buffer uintptr) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.stream.Begin(gpu.ThreadLocal); err != nil {
		return err
	}
	if err := m.reset(buffer); err != nil {
		return err
	}
	m.graph, err = m.stream.End()
	return err
}

func (m *Model) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if _, err := m.graph.Clone(); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
