/* A run's control socket: JSON over HTTP/1.1, for its owner alone. See docs/control.md. */
#pragma once

#include "lib/base/error.h"

#define CONTROL_CONNECTIONS_MAX 256

struct control;
struct session;

/* Claims the run's name, and keeps every run's socket out of the view. */
MUST_CHECK int control_plan(struct session *session, struct error *err);

/* Answers from the event loop. */
void control_start(struct session *session);

const char *control_path(const struct control *control);

/* Once the run is over and its log is whole. Frees the name, then answers those who wait. */
void control_close(struct session *session);
