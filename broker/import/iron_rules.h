/*
 * iron-proxy's rules: {host or cidr, methods, paths}. There, *.x covers x too, any other * in a
 * host crosses dots, and a final slash and star cover a whole tree of paths.
 */
#pragma once

#include "broker/import/foreign.h"

/* Each adds rules of ours that cover no more than the node does, and warns of the rest. */
void iron_narrow_domain(struct import *import, const struct node *domain, struct strings *rules);
void iron_narrow_subnet(struct import *import, const struct node *cidr, struct strings *rules);
void iron_narrow_rule(struct import *import, const struct node *rule, struct strings *rules);

/* Denies at least what a list of rules covers, because `guard`, which judged that, is not carried.
 */
void iron_deny_scope(struct import *import, unsigned int line, const struct node *list,
		     const char *guard);
