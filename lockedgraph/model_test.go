package lockedgraph_test

import (
	"errors"
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// modelled is an object, and what the model knows of it.
type modelled[T interface{ Close() error }] struct {
	real   T
	closed bool
	adds   []uint32 // of a graph or an executable: a chain of kernels that add to the cell
}

// model predicts the outcome of every call, what the cell holds, and what is live.
type model struct {
	r       *rig
	cell    *lockedgraph.Buffer
	sum     uint32
	streams []*modelled[*lockedgraph.Stream]
	graphs  []*modelled[*lockedgraph.Graph]
	execs   []*modelled[*lockedgraph.Exec]
}

func pick[T any](t *rapid.T, from []T) T {
	if len(from) == 0 {
		t.Skip("there is none yet")
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, "which")]
}

// expect makes the call on a goroutine of its own, and reports whether it succeeded.
func expect(t *rapid.T, closed bool, otherwise error, call func() error) bool {
	if closed {
		otherwise = lockedgraph.ErrClosed
	}
	require.ErrorIs(t, <-async(call), otherwise)
	return otherwise == nil
}

func closeOne[T interface{ Close() error }](t *rapid.T, from []*modelled[T]) {
	o := pick(t, from)
	expect(t, false, nil, o.real.Close)
	o.closed = true
}

func countOpen[T interface{ Close() error }](objects []*modelled[T]) (n int) {
	for _, o := range objects {
		if !o.closed {
			n++
		}
	}
	return n
}

func (m *model) run(adds ...uint32) {
	for _, v := range adds {
		m.sum += v
	}
}

func (m *model) NewStream(*rapid.T) {
	m.streams = append(m.streams, &modelled[*lockedgraph.Stream]{real: m.r.stream()})
}

func (m *model) CloseStream(t *rapid.T) { closeOne(t, m.streams) }
func (m *model) CloseGraph(t *rapid.T)  { closeOne(t, m.graphs) }
func (m *model) CloseExec(t *rapid.T)   { closeOne(t, m.execs) }

func (m *model) LaunchKernel(t *rapid.T) {
	s, v := pick(t, m.streams), rapid.Uint32().Draw(t, "v")
	if expect(t, s.closed, nil, func() error { return s.real.Launch(m.r.add(m.cell, v)) }) {
		m.run(v)
	}
}

// Capture records a chain that hops between two streams, and ends in any way.
func (m *model) Capture(t *rapid.T) {
	s, side := pick(t, m.streams), pick(t, m.streams)
	adds := rapid.SliceOfN(rapid.Uint32(), 0, 3).Draw(t, "adds")
	mode := lockedgraph.Mode(rapid.IntRange(0, 2).Draw(t, "mode"))
	ending := rapid.SampledFrom([]string{"well", "well", "well", "error", "panic", "refused", "invalidated"}).Draw(t, "ending")
	want := map[string]error{"error": errBody, "panic": errBody, "refused": lockedgraph.ErrInCapture, "invalidated": lockedgraph.ErrCaptureInvalidated}[ending]
	if want == nil && len(adds) == 0 {
		want = lockedgraph.ErrEmptyGraph
	}
	body := func(c *lockedgraph.Capture) error {
		for i, v := range adds {
			k := m.r.add(m.cell, v)
			var err error
			if i%2 == 0 {
				err = s.real.Launch(k)
			} else {
				err = errors.Join(c.Fork(side.real), side.real.Launch(k), c.Join(side.real))
			}
			if err != nil {
				return err
			}
		}
		switch ending {
		case "error":
			return errBody
		case "panic":
			panic(errBody)
		case "refused":
			return m.r.dev.Synchronize(c.Context())
		case "invalidated":
			_ = m.r.drv.CtxSynchronize()
		}
		return nil
	}
	var g *lockedgraph.Graph
	if expect(t, s.closed || side.closed && len(adds) > 1, want, func() (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = p.(error)
			}
		}()
		g, err = s.real.CaptureGraph(m.r.ctx, body, lockedgraph.WithMode(mode))
		return err
	}) {
		m.graphs = append(m.graphs, &modelled[*lockedgraph.Graph]{real: g, adds: adds})
	}
}

func (m *model) Clone(t *rapid.T) {
	g := pick(t, m.graphs)
	clone := &modelled[*lockedgraph.Graph]{adds: g.adds}
	if expect(t, g.closed, nil, func() (err error) { clone.real, err = g.real.Clone(); return err }) {
		m.graphs = append(m.graphs, clone)
	}
}

// Extend adds a kernel at the end of a chain, which no clone or executable may see.
func (m *model) Extend(t *rapid.T) {
	g, v := pick(t, m.graphs), rapid.Uint32().Draw(t, "v")
	if expect(t, g.closed, nil, func() error {
		nodes, err := g.real.Nodes()
		edges, edgesErr := g.real.Edges()
		for _, e := range edges {
			nodes = slices.DeleteFunc(nodes, func(n lockedgraph.Node) bool { return n == e.From })
		}
		return errors.Join(err, edgesErr, errOf(g.real.AddKernel(m.r.add(m.cell, v), nodes...)))
	}) {
		g.adds = append(slices.Clip(g.adds), v)
	}
}

func (m *model) Instantiate(t *rapid.T) {
	g := pick(t, m.graphs)
	x := &modelled[*lockedgraph.Exec]{adds: g.adds}
	if expect(t, g.closed, nil, func() (err error) { x.real, err = g.real.Instantiate(); return err }) {
		m.execs = append(m.execs, x)
	}
}

func (m *model) Launch(t *rapid.T) {
	x, s := pick(t, m.execs), pick(t, m.streams)
	if expect(t, x.closed || s.closed, nil, func() error { return x.real.Launch(s.real) }) {
		m.run(x.adds...)
	}
}

func (m *model) UpdateAndLaunch(t *rapid.T) {
	x, g, s := pick(t, m.execs), pick(t, m.graphs), pick(t, m.streams)
	var want error
	if len(x.adds) != len(g.adds) {
		want = driver.ErrGraphExecUpdateFailure
	}
	if expect(t, x.closed || g.closed || s.closed, want, func() error { return x.real.UpdateAndLaunch(g.real, s.real) }) {
		x.adds = g.adds
		m.run(x.adds...)
	}
}

// Check runs after every step.
func (m *model) Check(t *rapid.T) {
	assert.Equal(t, m.sum, m.r.read(m.cell))
	live := m.r.sim.Live()
	assert.Equal(t, 1+countOpen(m.streams), live.Streams)
	assert.Equal(t, countOpen(m.graphs), live.Graphs)
	assert.Equal(t, countOpen(m.execs), live.Execs)
	assert.Zero(t, live.Captures+live.SwitchedThreads)
}

// TestStateMachine is seeded. Give -rapid.seed to try other sequences.
func TestStateMachine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
	}
	rapid.Check(t, func(rt *rapid.T) {
		s := sim.New()
		gputest.Register(s)
		r := newRig(t, s)
		m := &model{r: r, cell: r.cell()}
		m.NewStream(rt)
		m.NewStream(rt)
		rt.Repeat(rapid.StateMachineActions(m))
		require.NoError(rt, r.dev.Close())
		require.NoError(rt, s.Leaks())
	})
}
