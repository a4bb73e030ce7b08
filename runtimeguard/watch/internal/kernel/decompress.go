package kernel

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
)

// The watcher is added to users' builds, so it can require no module for these.

// fromZstd returns nil for damaged data. The standard library lends its decoder only
// to package elf, so the data is dressed as the one section of an ELF file.
func fromZstd(packed []byte, size uint64) []byte {
	var file struct {
		header   elf.Header64
		sections [2]elf.Section64
		packing  elf.Chdr64
	}
	headerSize, sectionSize, packingSize := binary.Size(file.header), binary.Size(file.sections[0]), binary.Size(file.packing)
	file.header = elf.Header64{Version: uint32(elf.EV_CURRENT), Shoff: uint64(headerSize), Shentsize: uint16(sectionSize), Shnum: 2}
	copy(file.header.Ident[:], elf.ELFMAG+string([]byte{byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)}))
	file.sections[1] = elf.Section64{
		Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_COMPRESSED),
		Off: uint64(headerSize + 2*sectionSize), Size: uint64(packingSize + len(packed)),
	}
	file.packing = elf.Chdr64{Type: uint32(elf.COMPRESS_ZSTD), Size: size}
	data, err := binary.Append(nil, le, file)
	if err != nil {
		return nil
	}
	f, err := elf.NewFile(bytes.NewReader(append(data, packed...)))
	if err != nil {
		return nil
	}
	text, err := f.Sections[1].Data()
	if err != nil {
		return nil
	}
	return text
}

// fromLZ4 decodes one block, and returns nil if it is damaged. A block is a series of
// literal bytes, each followed by a repeat of some earlier output.
func fromLZ4(packed []byte, size int) []byte {
	length := func(n int) int {
		for more := n == 15; more && len(packed) > 0; packed = packed[1:] {
			n, more = n+int(packed[0]), packed[0] == 255
		}
		return n
	}
	var out []byte
	for len(packed) > 0 {
		token := int(packed[0])
		packed = packed[1:]
		literals := length(token >> 4)
		if literals > len(packed) {
			return nil
		}
		out, packed = append(out, packed[:literals]...), packed[literals:]
		if len(packed) < 2 || len(out) >= size {
			break
		}
		back := int(le.Uint16(packed))
		packed = packed[2:]
		repeat := length(token&15) + 4
		if back == 0 || back > len(out) || len(out)+repeat > size {
			return nil
		}
		for range repeat {
			out = append(out, out[len(out)-back])
		}
	}
	return out
}
