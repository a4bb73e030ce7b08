//go:build gc && !purego

#include "textflag.h"

// func word(offset uintptr) uint64
TEXT ·word(SB), NOSPLIT, $0-16
	MOVQ (TLS), AX
	MOVQ offset+0(FP), BX
	MOVQ (AX)(BX*1), AX
	MOVQ AX, ret+8(FP)
	RET

// func get() uint64
TEXT ·get(SB), NOSPLIT, $0-8
	MOVQ ·offset(SB), BX
	TESTQ BX, BX
	JZ unknown
	MOVQ (TLS), AX
	MOVQ (AX)(BX*1), AX
	MOVQ AX, ret+0(FP)
	RET

unknown:
	JMP ·parse(SB)
