#pragma once

/* Checks a log's chain and prints the result. Returns 0 if it is intact, 1 if not, 2 on error. */
int verify_log(int fd, const char *path);
