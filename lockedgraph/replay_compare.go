package lockedgraph

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/internal/signature"
)

// recording is all that the driver tells of a graph's work.
type recording struct {
	made  *site
	nodes []driver.NodeParams
	deps  [][]int // by node, sorted
	err   error   // why it is incomplete
}

func record(g *Graph) *recording {
	rec, drv := &recording{made: here()}, g.dev.drv
	rec.err = g.use(func(graph uintptr) error {
		nodes, err := drv.GraphGetNodes(graph, nil)
		if err != nil {
			return err
		}
		index := make(map[uintptr]int, len(nodes))
		for i, node := range nodes {
			p, err := drv.GraphNodeGetParams(node)
			if err != nil {
				return err
			}
			rec.nodes, index[node] = append(rec.nodes, p), i
		}
		from, to, err := drv.GraphGetEdges(graph, nil, nil)
		rec.deps = make([][]int, len(nodes))
		for i := range from {
			deps := &rec.deps[index[to[i]]]
			*deps = append(*deps, index[from[i]])
			slices.Sort(*deps)
		}
		return err
	})
	return rec
}

// scratch finds an address in what the graph allocates by node i. Each graph has
// addresses of its own, so those are compared by allocation and offset.
func (rec *recording) scratch(i int, addr uint64) (node int, offset uint64, ok bool) {
	for node, p := range slices.Backward(rec.nodes[:i+1]) {
		if offset = addr - uint64(p.Dst); p.Type == driver.NodeMemAlloc && offset <= uint64(p.Size) {
			return node, offset, true
		}
	}
	return 0, 0, false
}

// difference is how two captures of a part differ. The zero value is not at all.
type difference struct {
	text    string
	certain bool // it is neither a library's stray address nor a failure to look
}

// comparison is one of two recordings, at one node.
type comparison struct {
	dev      *Device
	old, now *recording
	node     int
	found    difference
}

// compare returns the first certain difference, or else the first of any kind.
func (d *Device) compare(old, now *recording) difference {
	if err := cmp.Or(old.err, now.err); err != nil {
		return difference{text: "the graphs cannot be read: " + err.Error()}
	}
	c := &comparison{dev: d, old: old, now: now}
	for ; c.node < min(len(old.nodes), len(now.nodes)) && !c.found.certain; c.node++ {
		c.compareNode()
	}
	if !c.found.certain && len(old.nodes) != len(now.nodes) {
		return difference{fmt.Sprintf("the graph has %d nodes, and the part now queues %d", len(old.nodes), len(now.nodes)), true}
	}
	return c.found
}

func title(p *driver.NodeParams) string {
	if p.Name != "" {
		return fmt.Sprintf("kernel %q", p.Name)
	}
	return p.Type.String()
}

func (c *comparison) note(certain bool, what string, old, now any) {
	if !c.found.certain && (certain || c.found.text == "") {
		text := fmt.Sprintf("%s of %s (node %d) is %v in the graph, and %v now", what, title(&c.old.nodes[c.node]), c.node, old, now)
		c.found = difference{text, certain}
	}
}

func (c *comparison) compareNode() {
	old, now := &c.old.nodes[c.node], &c.now.nodes[c.node]
	if old.Type != now.Type || old.Name != now.Name || len(old.Kernel.Params) != len(now.Kernel.Params) {
		c.found = difference{fmt.Sprintf("node %d is %s in the graph, and %s now", c.node, title(old), title(now)), true}
		return
	}
	a, b := &old.Kernel, &now.Kernel
	info, ours := c.dev.kernels.Load(b.Func)
	for i := range a.Params {
		var declared signature.Param
		if ours && i < len(info.(*kernelInfo).params) {
			declared = info.(*kernelInfo).params[i]
		}
		c.compareArg(i, declared.Kind, ours)
	}
	for _, f := range [...]struct {
		what     string
		differs  bool
		old, now any
	}{
		{"the function", a.Func != b.Func, hex(a.Func), hex(b.Func)},
		{"the grid", a.Grid != b.Grid, a.Grid, b.Grid},
		{"the block", a.Block != b.Block, a.Block, b.Block},
		{"the cluster", a.Cluster != b.Cluster, a.Cluster, b.Cluster},
		{"the shared memory", a.SharedMem != b.SharedMem, a.SharedMem, b.SharedMem},
		{"the destination", !c.sameAddress(uint64(old.Dst), uint64(now.Dst)), hex(old.Dst), hex(now.Dst)},
		{"the source", !c.sameAddress(uint64(old.Src), uint64(now.Src)), hex(old.Src), hex(now.Src)},
		{"the size", old.Size != now.Size, old.Size, now.Size},
		{"the value", old.Value != now.Value, old.Value, now.Value},
		{"the layout", !slices.Equal(old.Layout, now.Layout), old.Layout, now.Layout},
		{"the list of dependencies", !slices.Equal(c.old.deps[c.node], c.now.deps[c.node]), c.old.deps[c.node], c.now.deps[c.node]},
	} {
		if f.differs {
			c.note(true, f.what, f.old, f.now)
		}
	}
}

// hex is an address or a handle.
type hex uint64

func (h hex) String() string { return fmt.Sprintf("%#x", uint64(h)) }

func (c *comparison) sameAddress(old, now uint64) bool {
	if old == now {
		return true
	}
	oldNode, oldOffset, inOld := c.old.scratch(c.node, old)
	node, offset, inNow := c.now.scratch(c.node, now)
	return inOld && inNow && oldNode == node && oldOffset == offset
}

// wordAt returns up to 8 bytes.
func wordAt(bytes []byte, offset int) uint64 {
	var word [8]byte
	copy(word[:], bytes[min(offset, len(bytes)):])
	return binary.LittleEndian.Uint64(word[:])
}

// compareArg goes word by word, since any of a struct's may be an address.
func (c *comparison) compareArg(i int, kind signature.Kind, ours bool) {
	oldBytes, nowBytes := c.old.nodes[c.node].Kernel.Params[i], c.now.nodes[c.node].Kernel.Params[i]
	size := len(nowBytes)
	for offset := 0; offset < size && !c.found.certain; offset += 8 {
		old, now := wordAt(oldBytes, offset), wordAt(nowBytes, offset)
		if c.sameAddress(old, now) {
			continue
		}
		what, p := fmt.Sprint("argument ", i), signature.Param{Kind: kind, Size: min(size, 8)}
		allocated, _ := c.dev.drv.PointerIsAllocated(uintptr(now))
		if allocated {
			p.Kind = signature.Integer
		}
		certain := ours || allocated || size-offset < 8 || !strayAddresses(old, now)
		if size > 8 {
			at := offset
			if !allocated && certain { // show the half that differs
				if p.Size = 4; uint32(old) == uint32(now) {
					at, old, now = at+4, old>>32, now>>32
				}
				old, now = uint64(uint32(old)), uint64(uint32(now))
			}
			what += fmt.Sprint(", at byte ", at, ",")
		}
		c.note(certain, what, formatBits(old, p), formatBits(now, p))
	}
}

// strayAddresses reports whether a word of a library's argument looks like a host address
// that its kernel does not read. cuBLAS passes on the addresses of alpha and beta beside
// their values, and those differ from call to call. A small number can lie among the
// program's own addresses by chance, so for those both values must.
func strayAddresses(old, now uint64) bool {
	oldMapped, nowMapped := isHostAddress(old), isHostAddress(now)
	return oldMapped && nowMapped || oldMapped && old>>32 != 0 || nowMapped && now>>32 != 0
}
