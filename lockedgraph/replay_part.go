package lockedgraph

import (
	"context"
	"errors"
	"log/slog"
	"slices"
)

// partGraph is how far one part has come for one key.
type partGraph struct {
	warm   bool
	empty  bool // it recorded nothing, and runs normally
	exec   *Exec
	uses   []*resource // what the graph refers to
	events []*Event    // that the part records

	// For verifying.
	recording  *recording
	unverified int // replays since it was last compared
}

func (g *partGraph) reset() error {
	exec := g.exec
	*g = partGraph{}
	return exec.Close()
}

// stale reports whether the user has closed something that the graph uses. The part
// would by now queue other work, or fail.
func (g *partGraph) stale() bool {
	return slices.ContainsFunc(g.uses, func(r *resource) bool { return r.closed.Load() != nil })
}

// recordEvents follows a launch. A graph records no event, so the part's are made to
// stand for its end, which is no earlier than where the part put them.
func (g *partGraph) recordEvents(s *Stream) error {
	for _, e := range g.events {
		if e.res.closed.Load() == nil {
			if err := e.Record(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Replayer[K]) runPart(ctx context.Context, s *Stream, key K, part int) error {
	p := &r.parts[part]
	if p.Prepare != nil {
		if err := p.Prepare(ctx, s, key); err != nil {
			return err
		}
	}
	g := r.graphFor(replayKey[K]{s.dev, key}, part) // only now, since the hook may invalidate
	if g != nil && g.stale() {
		s.dev.noteFreeError(g.reset())
	}
	switch {
	case g == nil || g.empty:
		return r.runPlain(ctx, s, key, p)
	case !g.warm:
		err := r.runPlain(ctx, s, key, p)
		g.warm = err == nil
		return err
	case g.exec == nil:
		return r.capture(ctx, s, key, part, g)
	}
	if g.unverified++; g.unverified == r.config.VerifyEvery {
		g.unverified = 0
		return r.capture(ctx, s, key, part, g)
	}
	if err := g.exec.Launch(s); err != nil {
		return err
	}
	r.count(&r.stats.Replays)
	return g.recordEvents(s)
}

func (r *Replayer[K]) runPlain(ctx context.Context, s *Stream, key K, p *Part[K]) error {
	r.count(&r.stats.Plain)
	return p.Run(ctx, s, key)
}

// capture gets the part's work queued once: as a new graph if it can, and else normally.
// If the part has a graph already, the new one is compared with it.
func (r *Replayer[K]) capture(ctx context.Context, s *Stream, key K, part int, g *partGraph) error {
	p := &r.parts[part]
	a := &attempt{verifying: r.config.VerifyEvery > 0, old: g, run: func(ctx context.Context) error { return p.Run(ctx, s, key) }}
	if p.Rollback != nil {
		a.rollback = func() { p.Rollback(key) }
	}
	err := a.captureAndLaunch(ctx, s, r.config.Capture)
	if err == nil {
		return r.keep(ctx, s, key, part, g, a)
	}
	reason := a.reason(err)
	if reason == FallbackEmpty && g.exec != nil {
		r.count(&r.stats.Plain)
		err := a.graph.recordEvents(s)
		r.reportFrozen(ctx, s.dev, key, part, g.recording, "it now queues nothing")
		return err
	}
	if reason == FallbackEmpty { // Run returned, and whatever work it has went elsewhere and ran
		r.count(&r.stats.Plain)
		g.empty = true
		r.fallBack(ctx, s.dev, part, reason, err)
		return a.graph.recordEvents(s)
	}

	// Whether an error is the capture's or the part's own shows in a normal run.
	// An interruption, or someone else's stuck capture, says nothing about the part.
	interrupted := ctx.Err() != nil || !a.began && (errors.Is(err, ErrCaptureTimeout) || errors.Is(err, ErrCaptureInvalidated))
	runErr := r.runPlain(ctx, s, key, p)
	if !interrupted && (runErr == nil || reason != FallbackFailed) {
		r.fallBack(ctx, s.dev, part, reason, err)
	}
	return runErr
}

// keep follows an attempt that has launched the part.
func (r *Replayer[K]) keep(ctx context.Context, s *Stream, key K, part int, g *partGraph, a *attempt) error {
	old, name := *g, r.parts[part].Name
	*g = a.graph
	if g.exec == nil { // the old one was right, and has been launched
		g.exec, g.recording = old.exec, old.recording
		r.count(&r.stats.Replays)
		r.count(&r.verified)
		return g.recordEvents(s)
	}
	if old.exec != nil && !a.difference.certain && old.recording.err == nil && g.recording.err == nil {
		// Only stray addresses differ. The new graph is kept in case a kernel does read them.
		r.count(&r.stats.Replays)
		r.count(&r.verified)
	} else {
		r.count(&r.stats.Captures)
	}
	s.dev.noteFreeError(old.exec.Close())
	err := g.recordEvents(s)
	switch diff := a.difference; {
	case old.exec == nil && a.verifying && g.recording.err != nil:
		r.log(ctx, slog.LevelWarn, "lockedgraph: a part's graph cannot be verified, and is captured anew instead", "part", name, "error", g.recording.err)
	case diff.certain:
		r.reportFrozen(ctx, s.dev, key, part, old.recording, diff.text)
	case diff.text != "":
		r.debug(ctx, "lockedgraph: a part may differ from its graph, which has been replaced", "part", name, "difference", diff.text)
	}
	return err
}

// fallBack stops capturing the part or, if the driver has no graphs, any part. A part
// that was empty may have work for another key, so that is only noted.
func (r *Replayer[K]) fallBack(ctx context.Context, d *Device, part int, reason FallbackReason, cause error) {
	var dropped []*Exec
	r.mu.Lock()
	for i, p := range r.parts {
		if r.plain[i] || i != part && reason != FallbackUnsupported {
			continue
		}
		if !slices.ContainsFunc(r.stats.Fallbacks, func(f Fallback) bool { return f.Part == p.Name && f.Reason == reason }) {
			r.stats.Fallbacks = append(r.stats.Fallbacks, Fallback{Part: p.Name, Reason: reason, Err: cause})
		}
		if reason == FallbackEmpty {
			continue
		}
		r.plain[i] = true
		for _, set := range r.sets {
			dropped, set.graphs[i] = append(dropped, set.graphs[i].exec), partGraph{}
		}
	}
	r.mu.Unlock()
	d.noteFreeError(closeExecs(dropped))
	if reason == FallbackUnsupported {
		r.debug(ctx, "lockedgraph: the driver does not support graphs, so the step runs normally", "error", cause)
		return
	}
	r.debug(ctx, "lockedgraph: a part cannot be captured, and runs normally from now on",
		"part", r.parts[part].Name, "reason", reason, "error", cause)
}

func closeExecs(execs []*Exec) (errs error) {
	for _, x := range execs {
		errs = errors.Join(errs, x.Close())
	}
	return errs
}
