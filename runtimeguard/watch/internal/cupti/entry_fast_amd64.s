//go:build linux && !purego && !go1.27

#include "go_asm.h"
#include "textflag.h"

TEXT ·callbackAddress(SB), NOSPLIT, $0-8
	LEAQ callback<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET

// A goroutine's record starts with its stack's bounds; cgo depends on that too.
TEXT ·stackBounds(SB), NOSPLIT, $0-16
	MOVQ (TLS), AX
	MOVQ 0(AX), BX
	MOVQ 8(AX), CX
	MOVQ BX, low+0(FP)
	MOVQ CX, high+8(FP)
	RET

TEXT ·fingerprint(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ (TLS), AX
	MOVQ 8(AX), R8
	SUBQ $16, R8                  // the highest address of a whole frame record
	MOVQ BP, SI                   // a frame record: the next record, a return address
	MOVQ $0x9e3779b97f4a7c15, R9
	XORL AX, AX                   // hash
	XORL BX, BX                   // first
	XORL CX, CX                   // last

	// The callback's own frames end where the chain leaves for the C stack.
own:
	MOVQ (SI), DI
	CMPQ DI, SI
	JLS  cross
	CMPQ DI, R8
	JHI  cross
	MOVQ DI, SI
	JMP  own

	// Above that record is runtime.cgocallback's frame, of 40 bytes, and above that
	// the record that runtime.asmcgocall left.
cross:
	ADDQ $(16+40), SI
	CMPQ SI, R8
	JHI  done
	MOVQ -8(SI), BX
	MOVQ BX, AX

walk:
	MOVQ  8(SI), CX
	XORQ  CX, AX
	IMULQ R9, AX
	ROLQ  $29, AX
	MOVQ  (SI), DI
	CMPQ  DI, SI
	JLS   done
	CMPQ  DI, R8
	JHI   done
	MOVQ  DI, SI
	JMP   walk

done:
	MOVQ AX, hash+0(FP)
	MOVQ BX, first+8(FP)
	MOVQ CX, last+16(FP)
	RET

// void callback(void *user, uint32_t domain, uint32_t id, CUpti_CallbackData *data)
// in C's convention: DI, SI, DX, CX.
TEXT callback<>(SB), NOSPLIT|NOFRAME, $0
	// Stay out of Go for the exit of a successful call that nobody asked for.
	CMPL  callbackData_site(CX), $0
	JEQ   enter
	MOVQ  callbackData_result(CX), AX
	MOVQ  callbackData_correlation(CX), R8
	TESTQ AX, AX
	JZ    enter
	TESTQ R8, R8
	JZ    enter
	CMPL  (AX), $0
	JNE   enter
	TESTB $1, (R8)
	JNZ   enter
	RET

enter:
	// crosscall2(function, frame, unused, context) saves C's registers.
	ADJSP $24
	MOVL  DX, frame_id(SP)
	MOVQ  CX, frame_data(SP)
	MOVQ  ·goEntry(SB), DI
	MOVQ  (DI), DI
	MOVQ  SP, SI
	XORL  DX, DX
	XORL  CX, CX
	CALL  crosscall2(SB)
	ADJSP $-24
	RET
