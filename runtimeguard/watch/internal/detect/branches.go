package detect

import (
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// maxLanes bounds the branches of one graph that are told apart. Further ones are taken to
// follow those.
const maxLanes = 64

// branches gives the nodes of a graph vector clocks, as if each chain of them were a stream.
type branches struct {
	nodes  []node
	clocks []clock
	epochs []epoch
	ends   []clock // of each lane
	sorted []int   // each node after those that it follows
}

func (b *branches) visit(i int) {
	if b.clocks[i] != nil {
		return
	}
	c := clock{}
	b.clocks[i] = c // so that a cycle ends
	for _, from := range b.nodes[i].after {
		b.visit(from)
		c.merge(b.clocks[from])
	}
	lane := 0
	for lane < len(b.ends) && c.at(lane) < b.ends[lane].at(lane) {
		lane++
	}
	if lane == maxLanes {
		lane = i % maxLanes
		c.merge(b.ends[lane])
	} else if lane == len(b.ends) {
		b.ends = append(b.ends, nil)
	}
	c.raise(lane, c.at(lane)+1)
	b.clocks[i], b.ends[lane], b.epochs[i], b.sorted = c, c, epoch{lane, c[lane]}, append(b.sorted, i)
}

func (s *structure) isChain() bool {
	for i := 1; i < len(s.nodes); i++ {
		if after := s.nodes[i].after; len(after) != 1 || after[0] != i-1 {
			return false
		}
	}
	return true
}

// checkBranches reports the nodes of a graph that race with each other, as the call launches it.
func (d *Detector) checkBranches(c *event.Call, s *structure) {
	if s.loose || s.isChain() {
		return
	}
	b := branches{nodes: s.nodes, clocks: make([]clock, len(s.nodes)), epochs: make([]epoch, len(s.nodes))}
	sure := true
	for i, n := range s.nodes {
		b.visit(i)
		sure = sure && (n.work == nil || n.work.kind != event.Gate && n.work.kind != event.AwaitsEvent)
	}
	var none order
	shadows := map[*allocation]shadow{}
	for _, i := range b.sorted {
		s.nodes[i].eachTouch(func(w *work, t touch) {
			sh, r := shadows[t.memory], record{t.access, b.epochs[i].tick, w.by}
			if found := sh.worst(&none, b.clocks[i], &t.access); found.verdict != compatible {
				f := branchRace(party{r, false}, party{*found.record, false}).unless(sure && found.verdict == race)
				d.reportMemory(f, t.memory, max(t.start, found.record.start), []report.Side{
					w.by.as(r.role("")), found.record.by.as(found.record.role("Parallel ")), sideOf(c).as("Launched"),
				})
			}
			sh.remember(&none, b.epochs[i].line, &r)
			shadows[t.memory] = sh
		})
	}
}

func (n *node) eachTouch(visit func(*work, touch)) {
	if !n.runs() {
		return
	}
	for _, t := range n.work.touches {
		if t.memory.kind != graphMemory {
			visit(n.work, t)
		}
	}
	if n.work.child != nil {
		for _, inner := range n.work.child.nodes {
			inner.eachTouch(visit)
		}
	}
}
