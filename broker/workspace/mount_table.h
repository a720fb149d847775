/* The workload's own table of mounts is empty, for the reason in launch/ns/pins.h. */
#pragma once

#include "broker/workspace/setup.h"

/* Gives a process the view's, if the program that it is about to start is there to print it. */
void mount_table_lend(const struct workspace_setup *setup, pid_t pid, const char *program);
