package event

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// Stack is a goroutine's stack. Names and lines are looked up on first use.
type Stack struct {
	pcs    []uintptr
	once   sync.Once
	frames []report.Frame
}

// maxDepth bounds the frames kept of a runaway recursion.
const maxDepth = 512

// Here returns the calling goroutine's stack.
func Here() *Stack {
	pcs := make([]uintptr, 32)
	n := runtime.Callers(2, pcs)
	if n == len(pcs) {
		pcs = make([]uintptr, maxDepth)
		n = runtime.Callers(2, pcs)
		pcs = slices.Clone(pcs[:n])
	}
	return &Stack{pcs: pcs[:n]}
}

// FromFrames returns the stack whose Frames are given.
func FromFrames(frames []report.Frame) *Stack {
	s := &Stack{frames: frames}
	s.once.Do(func() {})
	return s
}

// Hash is cheap, and differs between different stacks but for a chance of 2^-64.
func (s *Stack) Hash() uint64 {
	h := uint64(14695981039346656037)
	mix := func(v uint64) { h = (h ^ v) * 1099511628211; h ^= h >> 32 }
	for _, pc := range s.pcs {
		mix(uint64(pc))
	}
	if s.pcs == nil {
		for _, f := range s.frames {
			for _, b := range []byte(f.Function + f.File) {
				mix(uint64(b))
			}
			mix(uint64(f.Line))
		}
	}
	return h
}

// Frames returns the frames, innermost first, from the CUDA call outwards. The
// runtime's own, at the outer end, are included.
func (s *Stack) Frames() []report.Frame {
	s.once.Do(func() {
		frames := runtime.CallersFrames(s.pcs)
		for more := len(s.pcs) > 0; more; {
			var f runtime.Frame
			f, more = frames.Next()
			s.frames = append(s.frames, report.Frame{Function: f.Function, File: f.File, Line: f.Line})
		}
		s.frames = trim(s.frames)
	})
	return s.frames
}

// Program returns the frames that a report shows.
func (s *Stack) Program() []report.Frame {
	frames := []report.Frame{}
	for _, f := range s.Frames() {
		if !plumbing(f.Function) {
			frames = append(frames, f)
		}
	}
	return frames
}

// Foreign reports whether the call came straight from a thread that Go did not start.
func (s *Stack) Foreign() bool {
	return !slices.ContainsFunc(s.Frames(), func(f report.Frame) bool {
		return f.Function != "runtime.goexit" && !strings.HasPrefix(f.Function, "runtime.cgocallback")
	})
}

// Finalizer reports whether the goroutine runs finalizers or cleanups.
func (s *Stack) Finalizer() bool {
	return slices.ContainsFunc(s.Frames(), func(f report.Frame) bool {
		return f.Function == "runtime.runFinalizers" || f.Function == "runtime.runCleanups"
	})
}

// own is the import path of package watch. It is found at run time, because
// "graphvet test" builds a copy under another path.
var own = func() string {
	pc, _, _, _ := runtime.Caller(0)
	path, _, _ := strings.Cut(runtime.FuncForPC(pc).Name(), "/internal/event.")
	return path
}()

// trim drops the inner frames that lead from the call to the watcher.
func trim(frames []report.Frame) []report.Frame {
	simulator := func(f report.Frame) bool { return strings.Contains(f.Function, "graphvet/lockedgraph/sim.") }
	frames = frames[max(0, slices.IndexFunc(frames, simulator)):]
	for i, f := range frames {
		if !hasPrefix(f.Function, own+".", own+"/internal/") && !note(f.Function) && !simulator(f) && !callback(f.Function) {
			return frames[i:]
		}
	}
	return nil
}

// note reports whether the function carries a note, in any copy of the module.
func note(function string) bool {
	return strings.Contains(function, "/internal/rt/notes.") || strings.Contains(function, "/runtimeguard/watch/arena.")
}

func callback(function string) bool {
	return hasPrefix(function, "runtime.cgocallback", "reflect.") || strings.HasSuffix(function, "/purego.callbackWrap")
}

func plumbing(function string) bool {
	return hasPrefix(function, "runtime.", "reflect.") || strings.Contains(function, "/purego.") ||
		strings.Contains(function, "graphvet/lockedgraph/cuda.") ||
		strings.Contains(function, "._Cfunc_") || strings.Contains(function, "._C2func_")
}

// Of returns the stack of another goroutine, or an empty one if there is no such
// goroutine. It stops the world.
func Of(goroutine uint64) *Stack {
	dump := make([]byte, 1<<18)
	n := runtime.Stack(dump, true)
	for n == len(dump) && n < 1<<28 {
		dump = make([]byte, 4*n)
		n = runtime.Stack(dump, true)
	}
	_, rest, _ := bytes.Cut(dump[:n], fmt.Appendf(nil, "\n\ngoroutine %d ", goroutine))
	text, _, _ := bytes.Cut(rest, []byte("\n\n"))
	return FromFrames(trim(parse(string(text))))
}

// parse reads the frames of one goroutine in the form of runtime.Stack.
func parse(text string) []report.Frame {
	var frames []report.Frame
	previous := ""
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, "created by ") {
			break
		}
		place, indented := strings.CutPrefix(line, "\t")
		args, colon := strings.LastIndexByte(previous, '('), strings.LastIndexByte(place, ':')
		if indented && args > 0 && colon > 0 {
			number, _, _ := strings.Cut(place[colon+1:], " ")
			n, _ := strconv.Atoi(number)
			frames = append(frames, report.Frame{Function: previous[:args], File: place[:colon], Line: n})
		}
		previous = line
	}
	// A blocked goroutine has frames of its own inside the watcher's.
	for len(frames) > 0 && blocking(frames[0].Function) {
		frames = frames[1:]
	}
	return frames
}

func blocking(function string) bool {
	return hasPrefix(function, "sync.", "sync/", "internal/", "syscall.", "time.", "runtime.")
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}
