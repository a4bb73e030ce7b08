package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unicode/utf16"
	"unicode/utf8"
)

// ErrNotText is the error for a file in no encoding that is known.
var ErrNotText = errors.New("it is not text in UTF-8, UTF-16, UTF-32 or an 8-bit encoding")

// ReadText returns the Text of a file.
func ReadText(files FS, name string) ([]byte, error) {
	data, err := files.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return Text(data)
}

// Text returns a file's content in UTF-8, without a byte order mark, and with
// LF at the end of each line. An 8-bit encoding is left as it is, which spoils
// only comments and strings.
func Text(data []byte) ([]byte, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	text := bytes.TrimRight(ToUTF8(data), "\x00") // which some tools pad a file with
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, ErrNotText
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		for _, end := range []string{"\r\r\n", "\r\n", "\r"} { // the first is CRLF that was converted again
			text = bytes.ReplaceAll(text, []byte(end), []byte("\n"))
		}
	}
	return text, nil
}

// ToUTF8 decodes UTF-16 and UTF-32, with a byte order mark or without, and drops the mark.
func ToUTF8(data []byte) []byte {
	if bytes.IndexByte(data, 0) >= 0 {
		data = decodeWide(data)
	}
	return bytes.TrimLeft(data, "\uFEFF")
}

// decodeWide returns data itself if it is in none of the wide encodings.
func decodeWide(data []byte) []byte {
	for _, width := range []int{4, 2} {
		for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			if len(data)%width != 0 {
				continue
			}
			unit := func(i int) rune {
				if width == 2 {
					return rune(order.Uint16(data[2*i:]))
				}
				return rune(order.Uint32(data[4*i:]))
			}
			if count := len(data) / width; unit(0) == 0xFEFF || mostlyASCII(count, unit) {
				return decode(count, unit)
			}
		}
	}
	return data
}

// mostlyASCII holds for source code in any language, if its units are read in the right way.
func mostlyASCII(count int, unit func(int) rune) bool {
	ascii := 0
	for i := range count {
		if r := unit(i); 0 < r && r < utf8.RuneSelf {
			ascii++
		}
	}
	return 2*ascii > count
}

func decode(count int, unit func(int) rune) []byte {
	text := make([]byte, 0, count)
	for i := 0; i < count; i++ {
		r := unit(i)
		if utf16.IsSurrogate(r) && i+1 < count && utf16.IsSurrogate(unit(i+1)) {
			i++
			r = utf16.DecodeRune(r, unit(i))
		}
		text = utf8.AppendRune(text, r)
	}
	return text
}
