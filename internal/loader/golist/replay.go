package golist

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
)

// A Query is a run of the go command, and the digest of its answer.
type Query struct {
	Environ, Args []string
	Answer        [sha256.Size]byte
}

func answer(out []byte, err error) [sha256.Size]byte {
	if err != nil {
		out = []byte("error: " + err.Error())
	}
	return sha256.Sum256(out)
}

// query runs the go command, and notes it for Queries.
func (l *Lister) query(ctx context.Context, environ []string, args ...string) ([]byte, error) {
	out, err := l.goCommand(ctx, environ, args...)
	l.queries = append(l.queries, Query{environ, args, answer(out, err)})
	return out, err
}

// Identity describes all that New has found out. Two listers with the same
// identity behave alike for as long as the go command gives the same answers.
func (l *Lister) Identity() string {
	return fmt.Sprintf("%q %q %q %q %q", l.dir, l.patterns, l.env, l.folders, l.Overlay)
}

// Queries returns what the go command has been asked since New.
func (l *Lister) Queries() []Query { return l.queries }

// SameAnswers asks the go command again, and reports whether it answers as it did.
func (l *Lister) SameAnswers(ctx context.Context, queries []Query) bool {
	return !slices.ContainsFunc(queries, func(q Query) bool { return answer(l.goCommand(ctx, q.Environ, q.Args...)) != q.Answer })
}
