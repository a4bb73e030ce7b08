package loader

import (
	"context"
	"slices"

	"github.com/graphvet/graphvet/internal/loader/golist"
)

// retryBroken finds out whether the errors of a further build are the project's, or
// come from tags that were joined here and that nobody builds together. It tries
// each broken package with no more tags than the broken file needs. If the error is
// gone, the file gets that build to itself. If not, the error is put down to that build.
func (r *run) retryBroken(ctx context.Context, listing *golist.Listing) {
	settings := listing.Build.Settings(r.base)
	var tried memo[map[string]bool]
	for i, s := range r.results.skipped {
		if s.Kind != Broken || s.Build != settings || r.results.sound[s.Pos.File] {
			continue
		}
		f := r.solver.File(s.Pos.File)
		own, ok := r.solver.Own(f)
		p := listing.Packages[s.Package]
		if !ok || p == nil || slices.ContainsFunc(r.leftOut.tried, func(b golist.Build) bool { return own.Settings(b) == "" }) {
			continue
		}
		broken := tried.get(s.Package+" "+own.Settings(r.base), func() map[string]bool { return r.brokenFiles(ctx, own, p) })
		switch isBroken, checked := broken[f.Path]; {
		case isBroken:
			r.results.skipped[i].Build = own.Settings(r.base)
		case checked && !slices.ContainsFunc(r.leftOut.pending, func(w want) bool { return w.File == f }):
			r.leftOut.pending = append(r.leftOut.pending, want{File: f, pkg: s.Package, build: own, listing: listing, alone: true})
		}
	}
}

// brokenFiles type-checks one package in a build, and tells for each of its files
// whether it has an error. It tells of none if the package cannot be listed.
func (r *run) brokenFiles(ctx context.Context, b golist.Build, p *golist.Package) map[string]bool {
	r.Progress("trying " + p.ImportPath + " with " + b.Settings(r.base))
	listing := &golist.Listing{Build: b, Packages: map[string]*golist.Package{}}
	// What its tests import seldom differs between builds, so this saves a run of go list.
	paths := slices.Concat([]string{p.ImportPath}, p.TestImports, p.XTestImports)
	if r.lister.Extend(ctx, listing, paths) != nil || listing.Packages[p.ImportPath] == nil {
		return nil
	}
	q := listing.Packages[p.ImportPath]
	if q.DepOnly = p.DepOnly; r.lister.Extend(ctx, listing, r.testImports(listing)) != nil {
		return nil
	}
	return r.loader.BrokenFiles(listing, q)
}

// BrokenFiles type-checks a package of the listing, with its tests, and tells for
// each of its files whether it has an error.
func (l *Loader) BrokenFiles(listing *golist.Listing, p *golist.Package) map[string]bool {
	pl := &plan{graph: l.newGraph(listing)}
	jobs := []job{pl.ownJob(p, pl.hasTests(p))}
	if pl.hasTests(p) {
		jobs = append(jobs, pl.externalJob(p, true))
	}
	broken := map[string]bool{}
	for _, j := range jobs {
		out := l.lower(j)
		for _, file := range out.files {
			broken[file] = out.Failure != ""
		}
		for _, problem := range out.Problems {
			broken[problem.Pos.File] = true
		}
	}
	return broken
}
