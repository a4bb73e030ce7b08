package sim_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// What the simulator has in common with a GPU is tested in package driver.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func second[T any](_ T, err error) error { return err }

// scene is a simulator with one of everything.
type scene struct {
	*sim.Driver
	stream, event, graph, exec uintptr
	other                      uintptr // a second graph: see withTwoGraphs
}

func newScene() scene {
	d := sim.New()
	gputest.Register(d)
	s := scene{Driver: d, stream: must(d.StreamCreate(driver.StreamNonBlocking)), event: must(d.EventCreate(0)), graph: must(d.GraphCreate())}
	s.exec = must(d.GraphInstantiate(s.graph))
	return s
}

func TestDestroyedHandlesCrash(t *testing.T) {
	for name, use := range map[string]func(scene) error{
		"stream":     func(s scene) error { return errors.Join(s.StreamDestroy(s.stream), s.StreamSynchronize(s.stream)) },
		"event":      func(s scene) error { return errors.Join(s.EventDestroy(s.event), s.EventRecord(s.event, s.stream)) },
		"graph":      func(s scene) error { return errors.Join(s.GraphDestroy(s.graph), s.GraphDestroy(s.graph)) },
		"executable": func(s scene) error { return errors.Join(s.GraphExecDestroy(s.exec), s.GraphLaunch(s.exec, s.stream)) },
		"node": func(s scene) error {
			node := must(s.GraphAddEmptyNode(s.graph, nil))
			return errors.Join(s.GraphDestroy(s.graph), second(s.GraphNodeGetType(node)))
		},
		"function": func(s scene) error {
			module := must(s.ModuleLoadData(gputest.PTX))
			k := driver.Kernel{Func: must(s.ModuleGetFunction(module, "add"))}
			return errors.Join(s.ModuleUnload(module), s.LaunchKernel(k, s.stream))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			assert.Panics(t, func() { _ = use(s) })
			require.NoError(t, s.CtxSynchronize(), "the panic leaves the simulator usable")

			s = newScene()
			var told *sim.Crash
			s.OnCrash(func(c *sim.Crash) { told = c })
			err := use(s)
			require.NotNil(t, told)
			require.ErrorIs(t, err, told)
			assert.Contains(t, told.Reason, name)
		})
	}
}

// overlap makes the second call while the first is in flight, and returns its error.
func overlap(s scene, first, second func(scene) error) (err error) {
	s.OnCrash(func(*sim.Crash) {})
	var stop func()
	stop = s.Observe(func(c sim.Call) {
		if c.Done {
			return
		}
		stop()
		var wg sync.WaitGroup
		wg.Go(func() { err = second(s) })
		wg.Wait()
	})
	_ = first(s)
	return err
}

func withTwoGraphs() scene {
	s := newScene()
	s.other = must(s.GraphCreate())
	return s
}

func TestRacesCrash(t *testing.T) {
	addNode := func(s scene) error { return second(s.GraphAddEmptyNode(s.graph, nil)) }
	clone := func(s scene) error { return second(s.GraphClone(s.graph)) }
	launch := func(s scene) error { return s.GraphLaunch(s.exec, s.stream) }
	instantiate := func(s scene) error { return second(s.GraphInstantiate(s.graph)) }
	begin := func(mode driver.CaptureMode) func(scene) error {
		return func(s scene) error { return s.StreamBeginCapture(s.stream, mode) }
	}
	for name, c := range map[string]struct {
		first, second func(scene) error
		crashes       bool
	}{
		"two add nodes":                           {addNode, addNode, true},
		"add a node while it is embedded":         {func(s scene) error { return second(s.GraphAddChildGraphNode(s.other, nil, s.graph)) }, addNode, true},
		"two clone":                               {clone, clone, true},
		"two use different graphs":                {clone, func(s scene) error { return second(s.GraphClone(must(s.GraphCreate()))) }, false},
		"instantiate during a relative's destroy": {func(s scene) error { return s.GraphExecDestroy(s.exec) }, instantiate, true},
		"update during launch":                    {launch, func(s scene) error { return s.GraphExecUpdate(s.exec, s.graph) }, true},
		"destroy during launch":                   {launch, func(s scene) error { return s.StreamDestroy(s.stream) }, true},
		"query during begin":                      {begin(driver.ModeRelaxed), func(s scene) error { return second(s.StreamQuery(s.stream)) }, true},
		"is-capturing during begin":               {begin(driver.ModeGlobal), func(s scene) error { return second(s.StreamIsCapturing(s.stream)) }, false},
		"begin during a device wait":              {func(s scene) error { return s.CtxSynchronize() }, begin(driver.ModeRelaxed), true},
		"instantiate, global":                     {begin(driver.ModeGlobal), instantiate, true},
		"instantiate, thread-local":               {begin(driver.ModeThreadLocal), instantiate, false},
		"capture info during begin": {begin(driver.ModeRelaxed), func(s scene) error {
			_, _, err := s.StreamGetCaptureInfo(s.stream)
			return err
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			err := overlap(withTwoGraphs(), c.first, c.second)
			if c.crashes {
				require.ErrorAs(t, err, new(*sim.Crash))
			} else {
				require.NoError(t, err)
			}
			s := withTwoGraphs()
			require.NoError(t, c.first(s))
			assert.NotPanics(t, func() { _ = c.second(s) }, "taking turns never crashes")
		})
	}
}

func TestRelativesCrash(t *testing.T) {
	type call = func(scene) error
	destroy := func(graph uintptr) call { return func(s scene) error { return s.GraphDestroy(graph) } }
	// Each of these prepares a call, given a graph.
	source := func(_ scene, g uintptr) call { return destroy(g) }
	clone := func(s scene, g uintptr) call { return destroy(must(s.GraphClone(g))) }
	parent := func(s scene, g uintptr) call {
		p := must(s.GraphCreate())
		must(s.GraphAddChildGraphNode(p, nil, g))
		return destroy(p)
	}
	exec := func(s scene, g uintptr) call {
		x := must(s.GraphInstantiate(g))
		return func(s scene) error { return s.GraphExecDestroy(x) }
	}
	updatedExec := func(s scene, g uintptr) call {
		x := must(s.GraphInstantiate(must(s.GraphCreate())))
		require.NoError(t, s.GraphExecUpdate(x, g))
		return func(s scene) error { return s.GraphExecDestroy(x) }
	}
	launch := func(s scene, g uintptr) call {
		x := must(s.GraphInstantiate(g))
		return func(s scene) error { return errors.Join(s.GraphLaunch(x, s.stream), s.StreamSynchronize(s.stream)) }
	}
	instantiate := func(_ scene, g uintptr) call { return func(s scene) error { return second(s.GraphInstantiate(g)) } }
	addNode := func(_ scene, g uintptr) call {
		return func(s scene) error { return second(s.GraphAddEmptyNode(g, nil)) }
	}

	for name, c := range map[string]struct {
		a, b    func(scene, uintptr) call
		crashes bool
	}{
		"executable and instantiation":      {exec, instantiate, true},
		"executable and source":             {exec, source, true},
		"two executables":                   {exec, exec, true},
		"clone and source":                  {clone, source, true},
		"two clones":                        {clone, clone, true},
		"two parents":                       {parent, parent, true},
		"launch and source":                 {launch, source, false},
		"launch and sibling":                {launch, exec, false},
		"executable and its update's graph": {updatedExec, source, false},
		"executable and a new node":         {exec, addNode, false},
	} {
		t.Run(name, func(t *testing.T) {
			for _, related := range []bool{true, false} {
				for _, swapped := range []bool{false, true} {
					s := newScene()
					other := s.graph
					if !related {
						other = must(s.GraphCreate())
					}
					a, b := c.a(s, s.graph), c.b(s, other)
					if swapped {
						a, b = b, a
					}
					if err := overlap(s, a, b); c.crashes && related {
						require.ErrorAs(t, err, new(*sim.Crash))
					} else {
						require.NoError(t, err)
					}
				}
			}
		})
	}
}

func TestNilHooksDoNothing(t *testing.T) {
	s := newScene()
	defer s.Observe(nil)()
	defer s.Inject(nil)()
	assert.NoError(t, s.CtxSynchronize())
}

func TestHostFunctionMayNotCall(t *testing.T) {
	s := newScene()
	s.OnCrash(func(*sim.Crash) {})
	var err error
	require.NoError(t, s.LaunchHostFunc(s.stream, func() { err = s.StreamSynchronize(s.stream) }))
	require.NoError(t, s.StreamSynchronize(s.stream))
	assert.ErrorContains(t, err, "host function")
}

func TestABusyCallerIsNotTakenForAKernel(t *testing.T) {
	s := newScene()
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 500 {
				stream := must(s.StreamCreate(driver.StreamNonBlocking))
				assert.NoError(t, errors.Join(s.Enqueue(stream, runtime.Gosched), s.StreamDestroy(stream)))
			}
		})
	}
	wg.Wait()
	require.NoError(t, s.CtxSynchronize())
}

func TestGoexitInAKernelHangsNobody(t *testing.T) {
	s, ran := newScene(), false
	require.NoError(t, s.Enqueue(s.stream, runtime.Goexit))
	require.NoError(t, s.Enqueue(s.stream, func() { ran = true }))
	require.NoError(t, s.StreamSynchronize(s.stream))
	assert.True(t, ran)
}

func TestBadAccessIsSticky(t *testing.T) {
	for name, spoil := range map[string]func(scene, uintptr) uintptr{
		"past the end": func(_ scene, addr uintptr) uintptr { return addr + 8 },
		"misaligned":   func(_ scene, addr uintptr) uintptr { return addr + 1 },
		"freed": func(s scene, addr uintptr) uintptr {
			require.NoError(t, s.MemFreeAsync(addr, s.stream))
			return addr
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			add := must(s.ModuleGetFunction(must(s.ModuleLoadData(gputest.PTX)), "add"))
			addr := spoil(s, must(s.MemAlloc(8)))
			one := driver.Dim3{X: 1}
			require.NoError(t, s.LaunchKernel(driver.Kernel{Func: add, Grid: one, Block: one, Args: []uint64{uint64(addr), 1}}, s.stream))
			require.ErrorIs(t, s.StreamSynchronize(s.stream), driver.ErrIllegalAddress)
			require.ErrorIs(t, second(s.GraphCreate()), driver.ErrIllegalAddress)
		})
	}
}

func TestNewMemoryIsNotZero(t *testing.T) {
	s := newScene()
	assert.Equal(t, []byte{0xCD, 0xCD}, must(s.Memory(must(s.MemAlloc(2)), 2)))
}

func TestKernelNeedsATwin(t *testing.T) {
	d := sim.New()
	module := must(d.ModuleLoadData([]byte(".version 7.0\n// .entry ghost()\n.entry lonely() {}")))
	d.RegisterKernel("ghost", func(*sim.Launch) {})
	assert.ErrorContains(t, second(d.ModuleGetFunction(module, "lonely")), "RegisterKernel")
	assert.ErrorContains(t, second(d.ModuleGetFunction(module, "ghost")), "no kernel")
	assert.NoError(t, second(d.ModuleGetFunction(must(d.ModuleLoadData([]byte("\x7fELF"))), "ghost")))
}

func TestHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ran := newScene(), 0
		outer, inner := s.Hold(), s.Hold()
		require.NoError(t, s.Enqueue(s.stream, func() { ran++ }))
		inner()
		inner()
		synctest.Wait()
		assert.Zero(t, ran)
		assert.False(t, must(s.StreamQuery(s.stream)))
		outer()
		synctest.Wait()
		assert.Equal(t, 1, ran)
	})
}

func TestObserve(t *testing.T) {
	s := newScene()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var calls []sim.Call
	stop := s.Observe(func(c sim.Call) { calls = append(calls, c) })
	require.NoError(t, s.StreamBeginCapture(s.stream, driver.ModeThreadLocal))
	graph := must(s.StreamEndCapture(s.stream))
	err := second(s.StreamEndCapture(s.stream))
	stop()
	require.NoError(t, s.CtxSynchronize())

	require.Len(t, calls, 6)
	entry := sim.Call{Name: "cuStreamBeginCapture", Seq: calls[0].Seq, Thread: calls[0].Thread, Stream: s.stream, Mode: driver.ModeThreadLocal}
	assert.Equal(t, entry, calls[0])
	entry.Done = true
	assert.Equal(t, entry, calls[1])
	assert.Equal(t, graph, calls[3].Out)
	assert.Equal(t, err, calls[5].Err)
	for _, c := range calls {
		_, known := cudaapi.Lookup(c.Name)
		assert.True(t, known, c.Name)
	}
}

func TestFaults(t *testing.T) {
	s := newScene()
	s.FailNext("cuGraphClone", driver.ErrOutOfMemory)
	before := s.Live()
	assert.EqualError(t, second(s.GraphClone(s.graph)), "cuGraphClone: CUDA_ERROR_OUT_OF_MEMORY (2): injected")
	assert.Equal(t, before, s.Live())
	require.NoError(t, s.GraphDestroy(must(s.GraphClone(s.graph))))

	s.FailAfter(1, driver.ErrUnknown)
	require.NoError(t, s.StreamBeginCapture(s.stream, driver.ModeRelaxed))
	require.ErrorIs(t, second(s.StreamEndCapture(s.stream)), driver.ErrUnknown)
	assert.Equal(t, before, s.Live(), "the capture is over, and has no graph")

	own := errors.New("own")
	s.Inject(func(sim.Call) error { return own })
	for _, err := range []error{s.StreamDestroy(s.stream), s.EventDestroy(s.event), s.GraphDestroy(s.graph), s.GraphExecDestroy(s.exec)} {
		assert.Same(t, own, err)
	}
	assert.NoError(t, s.Leaks())
}

func TestLeaks(t *testing.T) {
	s := newScene()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(s.MemAlloc(1))
	must(s.MemAllocHost(1))
	must(s.ModuleLoadData(gputest.PTX))
	must(s.ThreadExchangeStreamCaptureMode(driver.ModeRelaxed))
	require.NoError(t, s.StreamBeginCapture(s.stream, driver.ModeGlobal))
	assert.EqualError(t, s.Leaks(), "sim: leaked streams: 1, events: 1, graphs: 1, executables: 1, modules: 1, "+
		"device allocations: 1, host allocations: 1, open captures: 1, threads with a switched capture mode: 1")
}

func TestIsCurrent(t *testing.T) {
	d := sim.New()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous := must(d.MakeCurrent())
	assert.True(t, d.IsCurrent())
	require.NoError(t, d.RestoreCurrent(previous))
	assert.False(t, d.IsCurrent())
}

func TestSimulatorsShareNoHandles(t *testing.T) {
	assert.NotEqual(t, newScene().stream, newScene().stream)
}

func Example() {
	d := sim.New()
	stream, _ := d.StreamCreate(driver.StreamNonBlocking)

	_ = d.StreamBeginCapture(stream, driver.ModeRelaxed)
	_ = d.Enqueue(stream, func() { fmt.Println("the kernel runs") })
	graph, _ := d.StreamEndCapture(stream)
	exec, _ := d.GraphInstantiate(graph)
	_ = d.GraphLaunch(exec, stream)
	_ = d.StreamSynchronize(stream)

	_ = d.StreamBeginCapture(stream, driver.ModeRelaxed)
	_ = d.StreamSynchronize(stream)
	_, err := d.StreamEndCapture(stream)
	fmt.Println(err)
	// Output:
	// the kernel runs
	// cuStreamEndCapture: CUDA_ERROR_STREAM_CAPTURE_INVALIDATED (901): cuStreamSynchronize broke the capture
}
