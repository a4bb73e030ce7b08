//go:build linux && (amd64 || arm64)

package cupti

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
)

// library is the part of libcupti that the watcher uses.
type library struct {
	path                                         string
	driver                                       uintptr // libcuda's handle
	subscribe, unsubscribe, enable, callbackName uintptr
	queries                                      [2]queries // for a CUfunction, and for a CUkernel
	dladdr                                       uintptr
}

//go:uintptrescapes
func call(fn uintptr, args ...uintptr) int32 {
	r, _, _ := purego.SyscallN(fn, args...)
	return int32(r)
}

// loadDriver does not initialize the driver: the program may yet set CUDA_VISIBLE_DEVICES.
func loadDriver() (handle uintptr, version int32, err error) {
	if handle, err = purego.Dlopen("libcuda.so.1", purego.RTLD_NOW); err != nil {
		return 0, 0, fmt.Errorf("there is no NVIDIA driver: %w", err)
	}
	get, err := purego.Dlsym(handle, "cuDriverGetVersion")
	if err != nil {
		return 0, 0, fmt.Errorf("libcuda.so.1 is not an NVIDIA driver: %w", err)
	}
	if r := call(get, uintptr(unsafe.Pointer(&version))); r != 0 {
		return 0, 0, fmt.Errorf("libcuda.so.1 is a stub, or does not work: cuDriverGetVersion returned %d", r)
	}
	return handle, version, nil
}

func (lib *library) inDriver(name string) bool {
	_, err := purego.Dlsym(lib.driver, name)
	return err == nil
}

func (lib *library) findGPU() error {
	initialize, err := purego.Dlsym(lib.driver, "cuInit")
	if err != nil {
		return err
	}
	if r := call(initialize, 0); r != 0 {
		return fmt.Errorf("there is no usable GPU: cuInit returned %d", r)
	}
	return nil
}

// libraryVariable names the CUPTI library to load instead of searching.
const libraryVariable = "GRAPHVET_CUPTI"

// candidates returns where to look for CUPTI. A later major release than the driver's cannot work.
func candidates(driver int32) []string {
	dirs := []string{""}
	for _, root := range [...]string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda", "/opt/cuda"} {
		if filepath.IsAbs(root) {
			dirs = append(dirs, filepath.Join(root, "lib64"), filepath.Join(root, "lib"), filepath.Join(root, "extras/CUPTI/lib64"))
		}
	}
	var names, paths []string
	for major := driver / 1000; major >= 12; major-- {
		names = append(names, fmt.Sprintf("libcupti.so.%d", major))
	}
	for _, name := range append(names, "libcupti.so") {
		for _, dir := range dirs {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func load() (*library, error) {
	driver, version, err := loadDriver()
	if err != nil {
		return nil, err
	}
	if path := os.Getenv(libraryVariable); path != "" {
		handle, err := purego.Dlopen(path, purego.RTLD_NOW)
		if err != nil {
			return nil, fmt.Errorf("cannot load the CUPTI library that %s names: %w", libraryVariable, err)
		}
		return bind(path, handle, driver)
	}
	for _, path := range candidates(version) {
		if handle, err := purego.Dlopen(path, purego.RTLD_NOW); err == nil {
			return bind(path, handle, driver)
		}
	}
	return nil, errors.New("there is no CUPTI library (libcupti.so, part of the CUDA toolkit): install it, or set " + libraryVariable + " to its path")
}

func bind(path string, handle, driver uintptr) (*library, error) {
	lib := &library{path: path, driver: driver}
	for name, fn := range map[string]*uintptr{
		"cuptiSubscribe": &lib.subscribe, "cuptiUnsubscribe": &lib.unsubscribe,
		"cuptiEnableCallback": &lib.enable, "cuptiGetCallbackName": &lib.callbackName,
	} {
		var err error
		if *fn, err = purego.Dlsym(handle, name); err != nil {
			return nil, fmt.Errorf("%s is not a CUPTI library: %w", path, err)
		}
	}
	lib.bindQueries()
	return lib, nil
}

// name returns the driver call with the callback id, or "". Some releases crash
// if they are asked before a subscription has succeeded.
func (lib *library) name(id uintptr) string {
	var p unsafe.Pointer
	if call(lib.callbackName, driverDomain, id, uintptr(unsafe.Pointer(&p))) != 0 || p == nil {
		return ""
	}
	return strings.Clone(text(p, maxName))
}

func (lib *library) refusal(result int32) error {
	switch result {
	case errSubscribed:
		return errors.New("a profiler or debugger is already subscribed to CUPTI, which takes only one")
	case errNotInitialized:
		return fmt.Errorf("%s cannot start: there is no GPU, or the library does not suit the driver", lib.path)
	}
	return fmt.Errorf("%s refuses the subscription with error %d", lib.path, result)
}
