package gotext

import (
	"bytes"
	"iter"
)

// Words yields the words outside comments and literals, and whether each follows a dot.
func Words(src []byte) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		text, dot := string(src), false
		for i := 0; i < len(src); i++ {
			switch c := src[i]; {
			case c == '/':
				i = max(i, commentEnd(src, i)-1)
			case c == '"' || c == '\'' || c == '`':
				i = literalEnd(src, i) - 1
			case isWord(c):
				start := i
				for i+1 < len(src) && isWord(src[i+1]) {
					i++
				}
				if !yield(text[start:i+1], dot) {
					return
				}
				dot = false
			case c > ' ':
				dot = c == '.'
			}
		}
	}
}

// Interfaces returns the methods that each interface type spells out.
func Interfaces(src []byte) [][]string {
	var all [][]string
	for {
		i := bytes.Index(src, []byte("interface"))
		if i < 0 {
			return all
		}
		if names := interfaceMethods(src[i:]); len(names) > 0 {
			all = append(all, names)
		}
		src = src[i+1:]
	}
}

// interfaceMethods reads the interface type with which src starts, if it does.
func interfaceMethods(src []byte) []string {
	rest := bytes.TrimLeft(src[len("interface"):], " \t")
	if !bytes.HasPrefix(rest, []byte("{")) {
		return nil
	}
	var names []string
	depth, first := 0, true // first: the next word starts an element
	for i := 0; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == '/':
			i = max(i, commentEnd(rest, i)-1)
		case c == '{' || c == '(' || c == '[':
			depth++
		case c == '}' || c == ')' || c == ']':
			if depth--; depth == 0 {
				return names
			}
		case c == '\n' || c == ';':
			first = depth == 1
		case isWord(c):
			start := i
			for i+1 < len(rest) && isWord(rest[i+1]) {
				i++
			}
			if first && depth == 1 && bytes.HasPrefix(bytes.TrimLeft(rest[i+1:], " \t"), []byte("(")) {
				names = append(names, string(rest[start:i+1]))
			}
			first = false
		}
	}
	return nil
}
