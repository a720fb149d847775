/* What is done about each trapped call. A handler takes the trap over, and sees that it is
 * answered. */
#pragma once

#include "notify/notifier.h"

/* This runs on the receiving thread, and leaves in the trap what it found out. */
bool open_is_of_interest(struct trap *trap);

/* So does this, which answers at once where nothing is to be logged or waited for. */
void connect_handle(struct trap *trap);

/* A thread that has handled connects keeps a descriptor, and calls this before it ends. */
void connect_forget_caller(void);

void exec_handle(struct trap *trap);
void open_handle(struct trap *trap);

/* Answers an open of a hydrated file with `contents`, or if `failure` is not NULL, refuses it. */
void open_hydrated(struct trap *trap, struct slice contents, const char *failure);

/* Notes that the gate has given `address` to `name`. */
void connect_learn_name(struct notifier *notifier, struct slice address, struct slice name);
