package signature

import (
	"bytes"
	"regexp"
	"strconv"
)

// IsBinary reports whether a module's image is a cubin or a fat binary.
func IsBinary(image []byte) bool {
	const elf, fatBinary = "\x7fELF", "\x50\xed\x55\xba"
	return bytes.HasPrefix(image, []byte(elf)) || bytes.HasPrefix(image, []byte(fatBinary))
}

var (
	entry     = regexp.MustCompile(`\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?`)
	paramType = regexp.MustCompile(`\.([busf])(8|16|32|64|128)\b`)
	length    = regexp.MustCompile(`\[\s*(\w*)\s*\]`)
)

// FromPTX returns the parameters of each kernel in a module, by name. It returns
// nil if the image is not PTX.
func FromPTX(image []byte) map[string][]Param {
	if IsBinary(image) {
		return nil
	}
	text := withoutComments(image)
	if !bytes.Contains(text, []byte(".version")) {
		return nil
	}
	kernels := map[string][]Param{}
	for _, e := range entry.FindAllSubmatch(text, -1) {
		params := []Param{}
		for _, declaration := range bytes.Split(e[2], []byte(".param"))[1:] {
			params = append(params, parseParam(declaration))
		}
		kernels[string(e[1])] = params
	}
	return kernels
}

// parseParam reads what follows .param, as in ".align 8 .b8 name[24],".
func parseParam(declaration []byte) Param {
	t := paramType.FindSubmatch(declaration)
	if t == nil {
		return Param{}
	}
	bits, _ := strconv.Atoi(string(t[2])) // the pattern admits only numbers
	if array := length.FindSubmatch(declaration); array != nil {
		n, err := strconv.ParseUint(string(array[1]), 0, 16)
		if err != nil {
			return Param{}
		}
		return Param{Untyped, int(n) * bits / 8}
	}
	switch t[1][0] {
	case 'f':
		return Param{Float, bits / 8}
	case 'b':
		return Param{Untyped, bits / 8}
	}
	return Param{Integer, bits / 8}
}

// withoutComments also drops quoted strings, such as file names, which can look like either.
func withoutComments(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for {
		i := bytes.IndexAny(text, `/"`)
		if i < 0 {
			return append(out, text...)
		}
		out, text = append(append(out, text[:i]...), ' '), text[i:]
		switch {
		case text[0] == '"':
			_, text, _ = bytes.Cut(text[1:], []byte(`"`))
		case bytes.HasPrefix(text, []byte("//")):
			_, text, _ = bytes.Cut(text, []byte("\n"))
		case bytes.HasPrefix(text, []byte("/*")):
			_, text, _ = bytes.Cut(text[2:], []byte("*/"))
		default:
			text = text[1:]
		}
	}
}
