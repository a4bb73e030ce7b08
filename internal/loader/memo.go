package loader

import (
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
)

// memo computes a value once for each key, for any number of goroutines.
type memo[V any] struct {
	flights singleflight.Group
	values  sync.Map
}

func (m *memo[V]) get(key string, compute func() V) V {
	value, ok := m.values.Load(key)
	if !ok {
		value, _, _ = m.flights.Do(key, func() (any, error) {
			value, ok := m.values.Load(key) // a flight may have landed since
			if !ok {
				value = compute()
				m.values.Store(key, value)
			}
			return value, nil
		})
	}
	return value.(V)
}

// each calls f on all the items at once, and returns the results in order. The
// calls may wait for one another, so it is Loader.work that bounds how many compute.
func each[T, V any](items []T, f func(T) V) []V {
	results := make([]V, len(items))
	var group errgroup.Group
	for i, item := range items {
		group.Go(func() error {
			results[i] = f(item)
			return nil
		})
	}
	_ = group.Wait() // a failure is part of its item's result
	return results
}
