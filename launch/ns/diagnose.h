/* Working out why a host refuses a sandbox. Each adds the cause and the remedy to a failure. */
#pragma once

#include "lib/base/error.h"

/* The namespaces could not be created. */
void diagnose_clone(struct error *err);

/* They were created, but a step that needs a capability within them was refused. */
void diagnose_powerless(struct error *err);

/* A fresh /proc was refused. */
void diagnose_proc(struct error *err);

/* Where `make install` puts it. deploy/local.mk defines this. */
extern const char apparmor_profile_path[];
