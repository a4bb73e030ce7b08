package watch

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// overlay is the go command's -overlay: files that the build sees in place of those on disk.
type overlay struct {
	dir     string
	added   int
	Replace map[string]string
}

// newOverlay starts from the user's own, if there is one.
func (c *command) newOverlay() (*overlay, error) {
	o := &overlay{dir: c.temp, Replace: map[string]string{}}
	if c.taken["overlay"] == "" {
		return o, nil
	}
	var theirs overlay
	data, err := os.ReadFile(c.abs(c.taken["overlay"]))
	if err == nil {
		err = json.Unmarshal(data, &theirs)
	}
	if err != nil {
		return nil, fmt.Errorf("reading -overlay: %w", err)
	}
	for path, actual := range theirs.Replace {
		if actual != "" { // which would hide the file
			actual = c.abs(actual)
		}
		o.Replace[c.abs(path)] = actual
	}
	return o, nil
}

func (o *overlay) read(path string) ([]byte, error) {
	if actual, ok := o.Replace[path]; ok {
		path = actual
	}
	return os.ReadFile(path)
}

func (o *overlay) add(path string, content []byte) error {
	o.added++
	o.Replace[path] = filepath.Join(o.dir, strconv.Itoa(o.added)+"-"+filepath.Base(path))
	return os.WriteFile(o.Replace[path], content, 0o600)
}

func (o *overlay) save() (path string, err error) {
	path = filepath.Join(o.dir, "overlay.json")
	return path, appendJSON(path, o)
}
