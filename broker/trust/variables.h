/* The variables through which runtimes are told of roots, on the host and inside alike. */
#pragma once

#define NODE_VARIABLE "NODE_EXTRA_CA_CERTS"
#define DIRECTORY_VARIABLE "SSL_CERT_DIR"

/* Each names a bundle that replaces the runtime's own. The list ends with NULL. */
extern const char *const trust_bundle_variables[];
