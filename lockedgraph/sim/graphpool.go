package sim

import (
	"maps"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// graphPool is the memory that the driver holds for the graphs launched on one
// stream. They never overlap, so they share it, and it stays until it is trimmed.
type graphPool struct {
	size uint64
	last *task // the latest launch that needs it
}

// graphPoolUnit is the step in which an H100's pool grows.
const graphPoolUnit = 32 << 20

// reserveForGraph grows the stream's pool to hold what the nodes allocate and free again.
func (m *memory) reserveForGraph(s *stream, nodes []node, launch *task) {
	if !ownsMemory(nodes) {
		return
	}
	var now, peak uint64
	for _, n := range nodes {
		switch {
		case n.alloc == nil || n.alloc.owned: // what outlives the launch is counted as used
		case n.kind == driver.NodeMemAlloc:
			now += uint64(n.alloc.size)
			peak = max(peak, now)
		default:
			now -= min(now, uint64(n.alloc.size))
		}
	}
	peak = (peak + graphPoolUnit - 1) / graphPoolUnit * graphPoolUnit
	if m.pools == nil {
		m.pools = map[*stream]*graphPool{}
	}
	if old := m.pools[s]; old != nil {
		peak = max(peak, old.size)
	}
	m.pools[s] = &graphPool{peak, launch}
}

func (m *memory) reservedForGraphs() (total uint64) {
	for _, p := range m.pools {
		total += p.size
	}
	return total
}

// DeviceGraphMemReserved implements [driver.Driver].
func (d *Driver) DeviceGraphMemReserved() (reserved uint64, err error) {
	err = d.do(newCall(Call{Name: "cuDeviceGetGraphMemAttribute"}), func() error {
		reserved = d.memory.reservedForGraphs()
		return nil
	})
	return reserved, err
}

// DeviceGraphMemTrim implements [driver.Driver].
func (d *Driver) DeviceGraphMemTrim() error {
	return d.release(newCall(Call{Name: "cuDeviceGraphMemTrim"}), func() error {
		maps.DeleteFunc(d.memory.pools, func(_ *stream, p *graphPool) bool { return p.last.finished() })
		return nil
	})
}
