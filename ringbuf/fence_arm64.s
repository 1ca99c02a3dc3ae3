#include "textflag.h"

TEXT ·storeFence(SB), NOSPLIT, $0-0
	DMB $0xa // ISHST
	RET

TEXT ·loadFence(SB), NOSPLIT, $0-0
	DMB $0x9 // ISHLD
	RET
