package interp

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func contents(m *pmap[int]) map[int32]int {
	out := map[int32]int{}
	m.each(func(key int32, v int) { out[key] = v })
	return out
}

// edit makes random changes to a pmap and to its model.
func edit(rng *rand.Rand, m *pmap[int], from map[int32]int) (*pmap[int], map[int32]int) {
	model := maps.Clone(from)
	for range rng.IntN(40) {
		key, v := 1+rng.Int32N(48), rng.IntN(4)
		if m, model[key] = m.put(key, v), v; v == 0 {
			delete(model, key)
		}
	}
	return m, model
}

func TestPersistentMapAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	combine := func(a, b int) int { return 10*a + b }
	for range 500 {
		base, baseModel := edit(rng, nil, map[int32]int{})
		a, aModel := edit(rng, base, baseModel)
		b, bModel := edit(rng, base, baseModel)
		require.Equal(t, baseModel, contents(base), "an older version changed")

		for _, single := range []lone{drop, keep, offer, ask} {
			merged := a.merge(b, single, combine)
			for key := int32(1); key <= 48; key++ {
				x, y := aModel[key], bModel[key]
				want := combine(x, y)
				switch {
				case x == y:
					want = x
				case x != 0 && y != 0:
				case single == drop:
					want = 0
				case single == keep, single == offer && y == 0:
					want = x + y
				}
				require.Equal(t, want, merged.get(key), "mode %d, key %d", single, key)
			}
		}
	}
}
