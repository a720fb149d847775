/* Remarks on a policy that is valid, but may not do what its author expects. */
#pragma once

#include "lib/policy/policy.h"

/* Of each kind. One more remark counts the rest. */
#define ADVICE_MAX 10

/* Warns of allow rules that a wider one makes pointless. */
void advise_on_redundancy(struct policy *policy);

/* Notes the allow rules through which a workload can spell out data in DNS queries. */
void advise_on_wildcards(struct policy *policy);
