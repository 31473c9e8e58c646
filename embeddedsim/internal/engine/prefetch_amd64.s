#include "textflag.h"

// func prefetch(a, b, c, d unsafe.Pointer)
TEXT ·prefetch(SB), NOSPLIT, $0-32
	MOVQ       a+0(FP), AX
	MOVQ       b+8(FP), BX
	MOVQ       c+16(FP), CX
	MOVQ       d+24(FP), DX
	PREFETCHT0 (AX)
	PREFETCHT0 (BX)
	PREFETCHT0 (CX)
	PREFETCHT0 (DX)
	RET

// func prefetchDrawn(keys []sampledPart, drawn []uint32)
TEXT ·prefetchDrawn(SB), NOSPLIT, $0-48
	MOVQ keys_base+0(FP), AX
	MOVQ keys_len+8(FP), BX
	MOVQ drawn_base+24(FP), SI
	MOVQ drawn_len+32(FP), CX
	JMP  next

fetch:
	MOVL       (SI)(CX*4), DX
	IMULQ      BX, DX
	SHRQ       $32, DX
	PREFETCHT0 (AX)(DX*8)

next:
	DECQ CX
	JGE  fetch
	RET
