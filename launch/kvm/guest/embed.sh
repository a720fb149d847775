#!/bin/sh
# Prints the C source that defines embedded.h for the program $1.
set -eu

digest=$(sha256sum <"$1")
cat <<END
#include "launch/kvm/guest/embedded.h"

const char guest_init_digest[] = "${digest%% *}";

__asm__(".pushsection .rodata\n"
	".globl guest_init_start, guest_init_end\n"
	"guest_init_start: .incbin \"$1\"\n"
	"guest_init_end:\n"
	".popsection");
END
