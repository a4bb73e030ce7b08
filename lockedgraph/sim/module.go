package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/internal/signature"
)

type module struct {
	image     []byte
	entries   map[string][]signature.Param // parameters by kernel name; nil for a binary image
	functions map[string]uintptr
}

type function struct {
	name    string
	module  uintptr
	params  []signature.Param // nil if unknown
	image   []byte
	twin    func(*Launch)
	cluster driver.Dim3 // that its code requires

	attributes map[driver.FuncAttribute]int // those that have been set
}

// ModuleLoadData implements [driver.Driver]. Of PTX it reads only each kernel's
// name, parameters and required clusters, and of a binary image nothing.
func (d *Driver) ModuleLoadData(image []byte) (uintptr, error) {
	c := newCall(Call{Name: "cuModuleLoadData"})
	return d.create(c, func() (uintptr, error) {
		m := &module{image: slices.Clone(image), entries: signature.FromPTX(image), functions: map[string]uintptr{}}
		if m.entries == nil && !signature.IsBinary(image) {
			return 0, refuse(driver.ErrInvalidImage, "the image is not PTX, a cubin or a fat binary")
		}
		c.details.Module = d.modules.add(m)
		return c.details.Module, nil
	})
}

// ModuleUnload implements [driver.Driver].
func (d *Driver) ModuleUnload(handle uintptr) error {
	c := newCall(Call{Name: "cuModuleUnload"})
	c.details.Module = handle
	return d.releaseByMode(c, func() error {
		m, err := d.modules.remove(handle)
		if err != nil {
			return err
		}
		for _, h := range m.functions {
			delete(d.functions, h)
		}
		return nil
	})
}

// ModuleGetFunction implements [driver.Driver]. The kernel must have a twin.
func (d *Driver) ModuleGetFunction(handle uintptr, name string) (uintptr, error) {
	return d.create(newCall(Call{Name: "cuModuleGetFunction"}), func() (uintptr, error) {
		m, err := d.modules.get(handle)
		if err != nil {
			return 0, err
		}
		params, ok := m.entries[name]
		if !ok && m.entries != nil {
			return 0, refuse(driver.ErrNotFound, "the module has no kernel %q", name)
		}
		if d.kernels[name] == nil {
			return 0, refuse(driver.ErrNotFound, noTwin, name)
		}
		if m.functions[name] == 0 {
			m.functions[name] = newHandle()
			d.functions[m.functions[name]] = &function{
				name: name, module: handle, params: params, image: m.image, twin: d.kernels[name], cluster: requiredCluster(m.image, name),
			}
		}
		return m.functions[name], nil
	})
}

// requiredCluster reads the directive that __cluster_dims__ puts before a kernel's body.
func requiredCluster(ptx []byte, name string) (d driver.Dim3) {
	directive := regexp.MustCompile(`\.entry\s+` + regexp.QuoteMeta(name) + `[\s(][^{]*\.reqnctapercluster\s+([\d, ]+)`)
	if m := directive.FindSubmatch(ptx); m != nil {
		_, _ = fmt.Sscan(strings.ReplaceAll(string(m[1]), ",", " "), &d.X, &d.Y, &d.Z) // the last two may be left out
		return filled(d)
	}
	return d
}

func (d *Driver) functionOf(handle uintptr) (*function, error) {
	f := d.functions[handle]
	switch {
	case handle == 0:
		return nil, refuse(driver.ErrInvalidHandle, "the function is nil")
	case f == nil:
		return nil, crashf("function %#x was unloaded, or never existed", handle)
	}
	return f, nil
}

func (d *Driver) onFunction(name string, handle uintptr, body func(*function) error) error {
	return d.do(newCall(Call{Name: name}), func() error {
		f, err := d.functionOf(handle)
		if err != nil {
			return err
		}
		return body(f)
	})
}

// FuncGetParamSizes implements [driver.Driver], for a kernel from PTX.
func (d *Driver) FuncGetParamSizes(handle uintptr) (sizes []int, err error) {
	err = d.onFunction("cuFuncGetParamInfo", handle, func(f *function) error {
		if f.params == nil {
			return refuse(driver.ErrNotSupported, "the simulator does not read binary images")
		}
		for _, p := range f.params {
			sizes = append(sizes, p.Size)
		}
		return nil
	})
	return sizes, err
}

// attribute is a limit of a kernel: its value at first and its largest, on an H100.
type attribute struct{ initial, most int }

var attributes = map[driver.FuncAttribute]attribute{
	driver.FuncMaxDynamicSharedMem: {48 << 10, 227 << 10},
	driver.FuncLargeClusters:       {0, 1},
}

func (f *function) attribute(which driver.FuncAttribute) int {
	if value, ok := f.attributes[which]; ok {
		return value
	}
	return attributes[which].initial
}

// FuncGetAttribute implements [driver.Driver].
func (d *Driver) FuncGetAttribute(handle uintptr, which driver.FuncAttribute) (value int, err error) {
	err = d.onFunction("cuFuncGetAttribute", handle, func(f *function) error {
		if which >= driver.FuncClusterX && which <= driver.FuncClusterZ {
			value = int([]uint32{f.cluster.X, f.cluster.Y, f.cluster.Z}[which-driver.FuncClusterX])
			return nil
		}
		if _, ok := attributes[which]; !ok {
			return refuse(driver.ErrInvalidValue, "the simulator has no attribute %d", which)
		}
		value = f.attribute(which)
		return nil
	})
	return value, err
}

// FuncSetAttribute implements [driver.Driver].
func (d *Driver) FuncSetAttribute(handle uintptr, which driver.FuncAttribute, value int) error {
	return d.onFunction("cuFuncSetAttribute", handle, func(f *function) error {
		if a, ok := attributes[which]; !ok || value < 0 || value > a.most {
			return refuse(driver.ErrInvalidValue, "attribute %d cannot be %d", which, value)
		}
		if f.attributes == nil {
			f.attributes = map[driver.FuncAttribute]int{}
		}
		f.attributes[which] = value
		return nil
	})
}
