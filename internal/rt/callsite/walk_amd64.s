//go:build gc && !purego

#include "textflag.h"

// func walk(pcs *[depth]uintptr, limit int) int
TEXT ·walk(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ pcs+0(FP), DI
	MOVQ limit+8(FP), SI
	MOVQ (TLS), AX
	MOVQ 8(AX), DX       // the top of the goroutine's stack
	SUBQ $16, DX
	MOVQ SP, BX          // each frame must lie between the last one and the top
	MOVQ BP, AX
	XORL CX, CX

next:
	CMPQ AX, BX
	JLS  done
	CMPQ AX, DX
	JHI  done
	MOVQ 8(AX), BX
	MOVQ BX, (DI)(CX*8)
	MOVQ AX, BX
	MOVQ (AX), AX
	INCQ CX
	CMPQ CX, SI
	JLT  next

done:
	MOVQ CX, ret+16(FP)
	RET
