package cuda

import (
	"math"
	"time"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func (d *device) StreamCreate(flags driver.StreamFlags) (uintptr, error) {
	return d.create(newFrame(), cuStreamCreate, uintptr(flags))
}

func (d *device) StreamCreateWithPriority(flags driver.StreamFlags, priority int) (uintptr, error) {
	return d.create(newFrame(), cuStreamCreateWithPriority, uintptr(flags), cInt(priority))
}

func (d *device) StreamGetPriority(stream uintptr) (int, error) {
	priority, err := d.get(cuStreamGetPriority, stream, stream)
	return int(int32(priority)), err
}

func (d *device) StreamDestroy(stream uintptr) error {
	return d.callOn(stream, cuStreamDestroy, stream)
}

func (d *device) StreamGetID(stream uintptr) (uint64, error) {
	return d.get(cuStreamGetID, stream, stream)
}

func (d *device) StreamGetFlags(stream uintptr) (driver.StreamFlags, error) {
	flags, err := d.get(cuStreamGetFlags, stream, stream)
	return driver.StreamFlags(flags), err
}

func (d *device) StreamQuery(stream uintptr) (bool, error) {
	return d.query(cuStreamQuery, stream, stream)
}

func (d *device) StreamSynchronize(stream uintptr) error {
	return d.callOn(stream, cuStreamSynchronize, stream)
}

func (d *device) StreamWaitEvent(stream, event uintptr) error {
	return d.callOn(stream, cuStreamWaitEvent, stream, event, 0)
}

func (d *device) StreamBeginCapture(stream uintptr, mode driver.CaptureMode) error {
	return d.callOn(stream, cuStreamBeginCapture, stream, uintptr(mode))
}

func (d *device) StreamEndCapture(stream uintptr) (uintptr, error) {
	graph, err := d.get(cuStreamEndCapture, stream, stream)
	return uintptr(graph), err
}

func (d *device) StreamIsCapturing(stream uintptr) (driver.CaptureStatus, error) {
	status, err := d.get(cuStreamIsCapturing, stream, stream)
	return driver.CaptureStatus(status), err
}

func (d *device) StreamGetCaptureInfo(stream uintptr) (driver.CaptureStatus, uint64, error) {
	status, id, _, err := d.captureInfo(stream)
	return status, id, err
}

func (d *device) captureInfo(stream uintptr) (status driver.CaptureStatus, id uint64, graph uintptr, err error) {
	f := newFrame()
	defer f.free()
	if err := d.run(f, cuStreamGetCaptureInfo, stream, stream, f.out(0), f.out(1), f.out(2), 0, 0); err != nil {
		return 0, 0, 0, err
	}
	if status = driver.CaptureStatus(f.cells[0]); status != driver.StatusActive {
		return status, 0, 0, nil
	}
	return status, f.cells[1], uintptr(f.cells[2]), nil
}

func (d *device) ThreadExchangeStreamCaptureMode(mode driver.CaptureMode) (driver.CaptureMode, error) {
	if mode < driver.ModeGlobal || mode > driver.ModeRelaxed { // the driver would take it
		return 0, invalid(cuThreadExchangeStreamCaptureMode, "there is no such mode as "+mode.String())
	}
	f := newFrame()
	defer f.free()
	// The mode belongs to the thread, and must be restorable after the device has closed.
	const sym = cuThreadExchangeStreamCaptureMode
	lib := d.library.Load()
	if lib == nil {
		return 0, notOpen(sym)
	}
	if err := lib.check(sym, lib.invoke(f, sym, f.inOut(0, uint64(uint32(mode))))); err != nil {
		return 0, err
	}
	return driver.CaptureMode(f.cells[0]), nil
}

func (d *device) EventCreate(flags driver.EventFlags) (uintptr, error) {
	return d.create(newFrame(), cuEventCreate, uintptr(flags))
}

func (d *device) EventDestroy(event uintptr) error { return d.call(cuEventDestroy, event) }

func (d *device) EventRecord(event, stream uintptr) error {
	return d.callOn(stream, cuEventRecord, event, stream)
}

func (d *device) EventQuery(event uintptr) (bool, error) {
	return d.query(cuEventQuery, noStream, event)
}

func (d *device) EventSynchronize(event uintptr) error { return d.call(cuEventSynchronize, event) }

func (d *device) EventElapsedTime(start, end uintptr) (time.Duration, error) {
	bits, err := d.create(newFrame(), cuEventElapsedTime, start, end)
	return time.Duration(float64(math.Float32frombits(uint32(bits))) * float64(time.Millisecond)), err
}
