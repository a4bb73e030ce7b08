//go:build gc && !purego

#include "textflag.h"

// func word(offset uintptr) uint64
TEXT ·word(SB), NOSPLIT, $0-16
	MOVD offset+0(FP), R0
	MOVD (g)(R0), R0
	MOVD R0, ret+8(FP)
	RET

// func get() uint64
TEXT ·get(SB), NOSPLIT, $0-8
	MOVD ·offset(SB), R0
	CBZ R0, unknown
	MOVD (g)(R0), R0
	MOVD R0, ret+0(FP)
	RET

unknown:
	JMP ·parse(SB)
