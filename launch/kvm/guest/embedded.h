/* The guest's init, a static program, as part of exeat. */
#pragma once

extern const char guest_init_start[], guest_init_end[];
extern const char guest_init_digest[];
