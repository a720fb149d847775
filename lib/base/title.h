/* What /proc shows as a process's name and command line. */
#pragma once

/* Returns a copy of main()'s arguments, to be used in place of them. */
char **title_prepare(int argc, char **argv);

/* Replaces both. Returns 0, or -1 with errno set. */
int title_set(const char *title);
