package interp

// pmap is a persistent map from value ids: a binary trie on the key's bits,
// lowest first. States copy it for free, and two maps that share most of their
// history are compared in time proportional to their difference. The nil pmap is empty.
type pmap[V comparable] struct {
	left, right *pmap[V]
	key         int32 // of a leaf; never 0
	val         V
}

func (m *pmap[V]) get(key int32) (val V) {
	for bits := key; m != nil && m.key == 0; bits >>= 1 {
		if bits&1 == 0 {
			m = m.left
		} else {
			m = m.right
		}
	}
	if m != nil && m.key == key {
		return m.val
	}
	return val
}

// put returns the map with key set to val. The zero V removes the key.
func (m *pmap[V]) put(key int32, val V) *pmap[V] { return m.putAt(0, key, val) }

func (m *pmap[V]) putAt(depth int, key int32, val V) *pmap[V] {
	var none V
	switch {
	case m != nil && m.key == key && m.val == val:
		return m
	case m == nil || m.key == key:
		if val == none {
			return nil
		}
		return &pmap[V]{key: key, val: val}
	case m.key != 0 && val == none:
		return m
	}
	left, right := m.halves(depth)
	if key>>depth&1 == 0 {
		return m.with(left.putAt(depth+1, key, val), right)
	}
	return m.with(left, right.putAt(depth+1, key, val))
}

// halves splits m on the bit at depth, whether it is a leaf or a branch.
func (m *pmap[V]) halves(depth int) (left, right *pmap[V]) {
	switch {
	case m == nil:
		return nil, nil
	case m.key == 0:
		return m.left, m.right
	case m.key>>depth&1 == 0:
		return m, nil
	}
	return nil, m
}

// with returns the map of the two halves, which is m itself if they are m's.
func (m *pmap[V]) with(left, right *pmap[V]) *pmap[V] {
	switch {
	case left == nil && (right == nil || right.key != 0):
		return right
	case right == nil && left.key != 0:
		return left
	case m != nil && m.left == left && m.right == right:
		return m
	}
	return &pmap[V]{left: left, right: right}
}

func (m *pmap[V]) each(visit func(key int32, val V)) {
	switch {
	case m == nil:
	case m.key != 0:
		visit(m.key, m.val)
	default:
		m.left.each(visit)
		m.right.each(visit)
	}
}

// lone says what merge does with a key that only one map has.
type lone uint8

const (
	drop lone = iota
	keep
	offer // keep it if the first map has it, and ask if the second has
	ask   // pass it to combine, beside the zero V
)

// merge combines two maps. It calls combine only for keys whose values differ.
func (m *pmap[V]) merge(o *pmap[V], single lone, combine func(a, b V) V) *pmap[V] {
	return m.mergeAt(0, o, single, combine)
}

func (m *pmap[V]) mergeAt(depth int, o *pmap[V], single lone, combine func(a, b V) V) *pmap[V] {
	var none V
	switch {
	case m == o:
		return m
	case (m == nil || o == nil) && single == drop:
		return nil
	case m == nil && single == keep:
		return o
	case o == nil && single != ask:
		return m
	case m == nil && o.key != 0:
		return m.put(o.key, combine(none, o.val))
	case o == nil && m.key != 0:
		return m.put(m.key, combine(m.val, none))
	case m != nil && o != nil && m.key != 0 && m.key == o.key:
		if m.val == o.val {
			return m
		}
		return m.put(m.key, combine(m.val, o.val))
	}
	ml, mr := m.halves(depth)
	ol, or := o.halves(depth)
	return m.with(ml.mergeAt(depth+1, ol, single, combine), mr.mergeAt(depth+1, or, single, combine))
}

func (m *pmap[V]) count() (n int) {
	m.each(func(int32, V) { n++ })
	return n
}
