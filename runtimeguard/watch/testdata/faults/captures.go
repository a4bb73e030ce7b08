package faults

import (
	"runtime"
	"syscall"
	"time"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Deadline is the watcher's deadline that overdue outstays.
const Deadline = 200 * time.Millisecond

func queryCapturing(p *program) {
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	later := p.meanwhile(func() {
		p.asked(p.StreamQuery(p.stream)) // first
	})
	graph := p.made(p.StreamEndCapture(p.stream))
	later()
	p.replay(graph, 2)
}

func queryCapturedEvent(p *program) {
	done := p.made(p.EventCreate(0))
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	if !p.fixed {
		p.ok(p.EventRecord(done, p.stream))
	}
	p.asked(p.EventQuery(done)) // first
	p.replay(p.made(p.StreamEndCapture(p.stream)), 2)
}

func waitForDevice(p *program) {
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	later := p.meanwhile(func() {
		p.ok(p.CtxSynchronize()) // first
	})
	graph := p.made(p.StreamEndCapture(p.stream))
	later()
	p.replay(graph, 2)
}

func pollCaptureInfo(p *program) {
	p.repeat(func() {
		p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed))   // first, or second
		p.ok(p.GraphDestroy(p.made(p.StreamEndCapture(p.stream)))) // first, or second
	}, func() {
		_, _, err := p.StreamGetCaptureInfo(p.stream) // first, or second
		p.ok(err)
	})
}

func allocate(p *program) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	mode := driver.ModeGlobal
	if p.fixed {
		mode = driver.ModeThreadLocal
	}
	p.ok(p.StreamBeginCapture(p.stream, mode)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	concurrently(func() {
		p.made(p.MemAlloc(256)) // first
	})
	p.replay(p.made(p.StreamEndCapture(p.stream)), 2)
}

func legacyBreaks(p *program) {
	stream, scratch := p.made(p.StreamCreate(driver.StreamBlocking)), p.made(p.MemAlloc(256))
	if p.fixed {
		stream = p.stream
	}
	p.ok(p.StreamBeginCapture(stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.add(1), stream))
	concurrently(func() {
		p.ok(p.MemsetD8(scratch, 0, 256)) // first
	})
	p.replay(p.made(p.StreamEndCapture(stream)), 2)
}

func legacyLeftOut(p *program) {
	var forgotten uintptr
	if p.fixed {
		forgotten = p.stream
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	p.ok(p.LaunchKernel(p.add(10), forgotten)) // first
	p.replay(p.made(p.StreamEndCapture(p.stream)), 22)
}

func foreignWork(p *program) {
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	later := p.meanwhile(func() {
		p.ok(p.LaunchKernel(p.add(10), p.stream)) // first
	})
	graph := p.made(p.StreamEndCapture(p.stream))
	later()
	p.replay(graph, 12)
}

func foreignEnd(p *program) {
	var graph uintptr
	end := func() {
		graph = p.made(p.StreamEndCapture(p.stream)) // first
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	if !p.fixed {
		concurrently(end)
	}
	p.ok(p.LaunchKernel(p.add(10), p.stream))
	if p.fixed {
		end()
	}
	p.replay(graph, 22)
}

func unpinned(p *program) {
	if p.fixed {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeThreadLocal)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	defer migrate()()
	p.replay(p.made(p.StreamEndCapture(p.stream)), 2) // first
}

// migrate does what any blocking call may: it moves a goroutine that is not pinned
// to another thread. It keeps the old thread taken until release.
func migrate() (release func()) {
	thread, done := syscall.Gettid(), make(chan struct{})
	for i := 0; i < 50; i++ {
		taken := make(chan bool)
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			taken <- syscall.Gettid() == thread
			<-done
		}()
		if <-taken {
			break
		}
	}
	return func() { close(done) }
}

func openAtExit(p *program) {
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // first
	if p.fixed {
		defer func() { p.ok(p.GraphDestroy(p.made(p.StreamEndCapture(p.stream)))) }()
	}
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	// The program finds that it has nothing to replay, and returns early.
}

func overdue(p *program) {
	load := func() { time.Sleep(3 * Deadline) }
	if p.fixed {
		load()
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // first
	if !p.fixed {
		load()
	}
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	p.replay(p.made(p.StreamEndCapture(p.stream)), 2)
}

func unjoined(p *program) {
	side, fork, join := p.made(p.StreamCreate(driver.StreamNonBlocking)), p.made(p.EventCreate(0)), p.made(p.EventCreate(0))
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed))
	p.ok(p.EventRecord(fork, p.stream))
	p.ok(p.StreamWaitEvent(side, fork)) // second
	p.ok(p.LaunchKernel(p.add(1), side))
	p.ok(p.EventRecord(join, side))
	if p.fixed {
		p.ok(p.StreamWaitEvent(p.stream, join))
	}
	p.replay(p.made(p.StreamEndCapture(p.stream)), 2) // first
}

func outsideEvent(p *program) {
	loader, loaded := p.made(p.StreamCreate(driver.StreamNonBlocking)), p.made(p.EventCreate(0))
	p.ok(p.LaunchKernel(p.add(10), loader))
	p.ok(p.EventRecord(loaded, loader))
	if p.fixed {
		p.ok(p.StreamWaitEvent(p.stream, loaded))
	}
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed)) // second
	if !p.fixed {
		p.ok(p.StreamWaitEvent(p.stream, loaded)) // first
	}
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	p.replay(p.made(p.StreamEndCapture(p.stream)), 12)
}

func finalizer(p *program) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ran, queued := make(chan struct{}), make(chan uintptr, 1)
	addr := p.made(p.MemAlloc(256))
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeGlobal)) // second
	p.ok(p.LaunchKernel(p.add(1), p.stream))
	runtime.AddCleanup(new([64]byte), func(addr uintptr) {
		defer close(ran)
		if p.fixed {
			queued <- addr
		} else {
			p.ok(p.MemFree(addr)) // first
		}
	}, addr)
	runtime.GC()
	<-ran
	graph := p.made(p.StreamEndCapture(p.stream))
	if p.fixed {
		p.ok(p.MemFree(<-queued))
	}
	p.replay(graph, 2)
}
