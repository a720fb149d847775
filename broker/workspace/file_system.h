#pragma once

#include <stdbool.h>

/* Can files change there without this kernel's knowledge, or get change times not of its clock? */
bool file_system_is_foreign(int fd);
