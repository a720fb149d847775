/* Telling the user that copying goes on, once it has taken long enough to wonder. */
#pragma once

#include <stdint.h>

/* Until this is called, nothing is said. */
void progress_begin(const char *doing);

/* Adds to what has been done. */
void progress_note(uint64_t files, uint64_t bytes);
