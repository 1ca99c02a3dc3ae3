#include "textflag.h"

// The assembler has no name for PREFETCHW.
TEXT ·claimLines(SB), NOSPLIT, $0-8
	MOVQ start+0(FP), AX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x48; BYTE $0x40 // PREFETCHW 64(AX)
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08             // PREFETCHW (AX)
	RET
