package runtimeguard

import (
	"context"
	"errors"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// Owner is the right to write to a stream. To hand the stream over, send the
// Owner to the next goroutine, which calls [Owner.Take].
type Owner struct{ stream *Stream }

// claim says which goroutine has an Owner now, and since where.
type claim struct {
	owner *Owner
	by    *record
}

var (
	errReleased    = errors.New("runtimeguard: the claim on the stream has been released")
	errClaimLegacy = errors.New("runtimeguard: the legacy stream is shared by the whole process, and cannot be claimed")
)

// Claim makes the calling goroutine the stream's only writer, between its calls
// too, until [Owner.Release]. Others may still wait on the stream and probe it.
// It is refused if the stream is in use or already claimed.
func (s *Stream) Claim() (*Owner, error) {
	if !s.valid() {
		return nil, errNilHandle
	}
	if s.legacy() {
		return nil, errClaimLegacy
	}
	took, err := s.acquire(context.Background(), goid.Get(), toClaim, 0)
	if err != nil {
		return nil, err
	}
	defer s.release(took)
	if c := s.claim.Load(); c != nil {
		return nil, s.refuseClaimed(toClaim, c)
	}
	o := &Owner{stream: s}
	s.claim.Store(&claim{owner: o, by: here(actions[toClaim])})
	return o, nil
}

// Take makes the calling goroutine the stream's only writer, in place of the last
// one. It is refused while that one is still in a call or a capture on the stream.
func (o *Owner) Take() error {
	if o == nil || o.stream == nil {
		return errNilHandle
	}
	s := o.stream
	took, err := s.acquire(context.Background(), goid.Get(), toClaim, 0)
	if err != nil {
		return err
	}
	defer s.release(took)
	c := s.claim.Load()
	if c == nil || c.owner != o || !s.claim.CompareAndSwap(c, &claim{owner: o, by: here(actions[toClaim])}) {
		return errReleased
	}
	return nil
}

// Release ends the claim. Any goroutine may call it, any number of times.
func (o *Owner) Release() {
	if o == nil || o.stream == nil {
		return
	}
	for {
		if c := o.stream.claim.Load(); c == nil || c.owner != o || o.stream.claim.CompareAndSwap(c, nil) {
			return
		}
	}
}

func (s *Stream) refuseClaimed(action arbiter.Tag, c *claim) error {
	return s.guard.refuse(ruleid.StreamWriter, ErrInUse, actions[action], c.by,
		"%s on %s, which goroutine %d has claimed", actions[action], s.name(), c.by.g)
}
