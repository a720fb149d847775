/*
 * A proxy's clients, as the gate knows them. Each has a gate of its own, and so its own rules,
 * keyring, connections to origins and counts. They share only the CA.
 */
#pragma once

#include "proxy/front/plea.h"
#include "proxy/gate.h"

/* `model` has what their gates have in common. `on_parted` is woken when one has been freed. */
void members_start(const struct gate *model, struct task *on_parted);

/* These carry out orders.h. NULL or false means that the order is not valid. */
struct gate *members_admit(struct slice name, struct slice bytes);
MUST_CHECK bool members_amend(struct slice name, struct slice amendment);
MUST_CHECK bool members_dismiss(struct slice name);

bool members_need_tokens(void);

/* Whose credentials these are; or NULL. */
struct gate *members_identify(const struct credentials *credentials);

/* Dismissed ones whose jobs have yet to end are included. */
void members_each(void (*visit)(struct gate *gate, void *context), void *context);
