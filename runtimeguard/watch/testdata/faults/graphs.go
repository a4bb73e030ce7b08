package faults

import "github.com/graphvet/graphvet/lockedgraph/driver"

func sharedGraph(p *program) {
	graph := p.adding(1)
	p.repeat(func() {
		p.made(p.GraphAddEmptyNode(graph, nil)) // first, or second
	}, func() {
		p.ok(p.GraphDestroy(p.made(p.GraphClone(graph)))) // first, or second
	})
	p.replay(graph, 2)
}

func sharedExec(p *program) {
	exec, other := p.made(p.GraphInstantiate(p.adding(0))), p.made(p.StreamCreate(driver.StreamNonBlocking))
	p.repeat(func() {
		p.ok(p.GraphLaunch(exec, p.stream)) // first, or second
	}, func() {
		p.ok(p.GraphLaunch(exec, other)) // first, or second
	})
	p.expect(0)
}

func splitUpdate(p *program) {
	mine, theirs := p.adding(1), p.adding(10)
	exec := p.made(p.GraphInstantiate(mine))
	p.ok(p.GraphExecUpdate(exec, mine))
	later := p.meanwhile(func() {
		p.ok(p.GraphExecUpdate(exec, theirs)) // second
		p.ok(p.GraphLaunch(exec, p.stream))
	})
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	later()
	p.expect(11)
}

func destroyedStream(p *program) {
	stream := p.made(p.StreamCreate(driver.StreamNonBlocking))
	p.ok(p.StreamDestroy(stream)) // second
	if p.fixed {
		stream = p.made(p.StreamCreate(driver.StreamNonBlocking)) // most likely the same value
	}
	p.ok(p.LaunchKernel(p.add(1), stream)) // first
	p.expect(1)
}

func destroyedExec(p *program) {
	graph := p.adding(1)
	exec := p.made(p.GraphInstantiate(graph))
	p.ok(p.GraphExecDestroy(exec)) // second
	if p.fixed {
		exec = p.made(p.GraphInstantiate(graph))
	}
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	p.expect(1)
}

func freedMemset(p *program) {
	scratch := p.made(p.MemAlloc(256))
	p.ok(p.StreamBeginCapture(p.stream, driver.ModeRelaxed))
	p.ok(p.MemsetD8Async(scratch+128, 7, 4, p.stream))
	exec := p.made(p.GraphInstantiate(p.made(p.StreamEndCapture(p.stream))))
	if !p.fixed {
		p.ok(p.MemFree(scratch)) // second
	}
	p.cell = p.made(p.MemAlloc(256)) + 128 // most likely the same memory
	p.ok(p.MemsetD8Async(p.cell, 0, 4, p.stream))
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	p.expect(0)
}

func freedCopyNode(p *program) {
	copying := func(from uintptr) uintptr {
		graph := p.made(p.GraphCreate())
		p.ok(p.MemsetD8Async(from, 0, 4, p.stream))
		p.made(p.GraphAddMemcpyNode(graph, nil, driver.DeviceToDevice(p.cell, from, 4)))
		return graph
	}
	small, large := p.made(p.MemAlloc(256)), p.made(p.MemAlloc(512))
	exec := p.made(p.GraphInstantiate(copying(small)))
	p.ok(p.MemFree(small)) // second
	if p.fixed {
		p.ok(p.GraphExecUpdate(exec, copying(large)))
	}
	p.ok(p.GraphLaunch(exec, p.stream)) // first
	p.expect(0)
}
