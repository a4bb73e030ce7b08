package module

import "io/fs"

// Source holds the files that "graphvet gopls install" and "graphvet test" build
// from, laid out as in the module. Only the root package can embed them, so
// importing that package sets it.
var Source fs.FS
