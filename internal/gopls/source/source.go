// Package source passes the embedded source from the module's root package,
// which must embed it, to the commands that build it, without making it API.
package source

import "io/fs"

// Files has the layout of the module. Importing the root package sets it.
var Files fs.FS
