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
	isNew := func(s Skipped) bool { return s.Kind == Broken && s.Build == settings && !r.results.sound[s.Pos.File] }
	files := map[string][]string{} // by package
	for _, s := range r.results.skipped {
		if isNew(s) && !slices.Contains(files[s.Package], s.Pos.File) {
			files[s.Package] = append(files[s.Package], s.Pos.File)
		}
	}
	var tried memo[map[string]bool]
	for i, s := range r.results.skipped {
		if !isNew(s) {
			continue
		}
		f := r.solver.File(s.Pos.File)
		own, ok := r.solver.Own(f)
		p := listing.Packages[s.Package]
		if !ok || p == nil || slices.ContainsFunc(r.leftOut.tried, func(b golist.Build) bool { return own.Settings(b) == "" }) {
			continue
		}
		broken := tried.get(s.Package+" "+own.Settings(r.base), func() map[string]bool { return r.brokenFiles(ctx, own, p, files[s.Package]) })
		switch isBroken, checked := broken[f.Path]; {
		case isBroken:
			r.results.skipped[i].Build = own.Settings(r.base)
		case checked && !slices.ContainsFunc(r.leftOut.pending, func(w want) bool { return w.File == f }):
			r.leftOut.pending = append(r.leftOut.pending, want{File: f, pkg: s.Package, build: own, listing: listing, alone: true})
		}
	}
}

// brokenFiles is Loader.BrokenFiles for a build that has not been listed. It tells
// of no file if the package cannot be listed.
func (r *run) brokenFiles(ctx context.Context, b golist.Build, p *golist.Package, files []string) map[string]bool {
	r.Progress("trying " + p.ImportPath + " with " + b.Settings(r.base))
	listing := &golist.Listing{Build: b, Packages: map[string]*golist.Package{}}
	if r.lister.Extend(ctx, listing, []string{p.ImportPath}) != nil || listing.Packages[p.ImportPath] == nil {
		return nil
	}
	q := listing.Packages[p.ImportPath]
	q.DepOnly = p.DepOnly
	if slices.ContainsFunc(files, isTest) && r.lister.Extend(ctx, listing, r.testImports(listing)) != nil {
		return nil
	}
	return r.loader.BrokenFiles(listing, q, files)
}

// BrokenFiles tells for each of some files of a package whether it has an error in
// the listing's build. It leaves out the files that the build does not have.
func (l *Loader) BrokenFiles(listing *golist.Listing, p *golist.Package, files []string) map[string]bool {
	pl := &plan{graph: l.newGraph(listing)}
	tests := pl.hasTests(p) && slices.ContainsFunc(files, isTest)
	jobs := []job{pl.ownJob(p, tests)}
	if tests {
		jobs = append(jobs, pl.externalJob(p, true))
	}
	broken := map[string]bool{}
	for _, j := range jobs {
		j.only = slices.DeleteFunc(slices.Concat(j.files, j.testFiles), func(file string) bool { return !slices.Contains(files, file) })
		if len(j.only) == 0 {
			continue
		}
		apis, _ := j.view.resolve(j.imports)
		out, _ := l.do(j, apis)
		for _, file := range j.only {
			broken[file] = out.Failure != "" || slices.ContainsFunc(out.Problems, func(p Problem) bool { return p.Pos.File == file })
		}
	}
	return broken
}
