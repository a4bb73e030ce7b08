// Package models is the one table of the Go functions that the checker knows by
// their API and not by their code: those of the standard library, of x/sync, and
// of lockedgraph and runtimeguard. Each is listed by its exact symbol, spelled as
// types.Func.FullName spells it, without type parameters.
package models

import (
	"strings"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/module"
)

// Model is what is known of one function. Arguments count from the receiver.
type Model struct {
	Op Op
	// Shared is set for a lock that admits several holders.
	Shared bool
	// Guard is set for the methods of lockedgraph and runtimeguard.
	Guard *Guard
}

// Guard describes a method of lockedgraph or runtimeguard. Those lock, pin and end
// captures themselves, so all that can go wrong is in their callbacks, and in
// calling them from a capture's body.
type Guard struct {
	Name string // as in "Stream.Wait"
	// Objects are the arguments whose raw handles the callback of a Lend is given,
	// in order. Each is locked while it runs. For a Capture it is the stream.
	Objects []int
	Relaxed bool // the callback's mode-dependent calls break no capture
	Gated   bool // the callback never runs during a capture
	// Refused is what the call would have done, if it is refused in a capture's body.
	Refused cudaapi.Op
	// Waits is set if it is refused when its last object is the capturing stream.
	Waits bool
}

// Of returns the model of a function. Its Op is None if there is none.
func Of(symbol string) Model { return table[symbol] }

// Effects returns what the function may do.
func (m Model) Effects() effect.Set {
	if m.Guard != nil {
		return effect.Lends | effect.Dynamic
	}
	return effects[m.Op]
}

// IsModelled reports whether the code of a package outside the standard library is never read.
func IsModelled(path string) bool {
	return module.IsRuntime(path) || strings.HasPrefix(path, "golang.org/x/sync/") || strings.HasPrefix(path, "github.com/ebitengine/purego")
}

// IsOfRuntime reports whether a function belongs to lockedgraph or runtimeguard, whether or not it has a model.
func IsOfRuntime(symbol string) bool {
	symbol = strings.TrimLeft(symbol, "(*")
	return strings.HasPrefix(symbol, locked+".") || strings.HasPrefix(symbol, guard+".")
}

// IsPure reports whether the functions of a package of the standard library only
// compute or print, unless the table says otherwise.
func IsPure(path string) bool { return pure[path] }

var pure = map[string]bool{
	"fmt": true, "errors": true, "log": true, "log/slog": true, "math": true, "math/bits": true, "strings": true, "strconv": true,
	"bytes": true, "unicode": true, "unicode/utf8": true, "encoding/binary": true, "path/filepath": true, "testing": true, "os": true,
}

// The symbols of function values that library calls return, which have no name in Go.
const (
	CancelFunc = "context.cancel"
	StopFunc   = "context.stop"
	Yield      = "iter.yield" // the body of a loop over an iterator
	OnceFunc   = "sync.once"  // its arguments are the Once and the function
)

// CallsMethods stands for a function of the standard library, as far as it calls methods of its arguments. It is given those methods.
const CallsMethods = "std.calls"

// Hooks returns the methods that the functions of a package of the standard library look for in a value of any type.
func Hooks(path string) []string { return hooks[path] }

var hooks = map[string][]string{
	"fmt":           {"Format", "Error", "String"},
	"log":           {"Format", "Error", "String"},
	"log/slog":      {"LogValue", "MarshalText", "MarshalJSON", "Format", "Error", "String"},
	"encoding/json": {"MarshalJSON", "MarshalText"},
	"encoding/gob":  {"GobEncode", "MarshalBinary"},
}

// The keys of fields through which the standard library gives back what it was given.
const (
	PoolNew   = "sync.Pool.New"
	ListValue = "container/list.Element.Value"
)
