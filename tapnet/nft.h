/*
 * Writing nftables rules in exeat's one table. A rule is any number of nft_if_ calls and then one
 * nft_then_ call. An `operation` is NFT_CMP_EQ or NFT_CMP_NEQ.
 */
#pragma once

#include "lib/base/address.h"
#include "lib/base/error.h"
#include "tapnet/netlink.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#define NFT_PRIORITY_RAW (-300)
#define NFT_PRIORITY_NAT (-100)
#define NFT_PRIORITY_FILTER 0
#define NFT_LOG_GROUP 1

struct nft {
	struct netlink_batch batch;
	const char *chain;
	uint16_t placement;
	struct nftnl_rule *rule; /* the one being built, or NULL */
};

enum nft_end {
	NFT_SOURCE,
	NFT_DESTINATION,
};

void nft_begin(struct nft *nft);

/* The same, and drops what an earlier process left in the table. */
void nft_begin_afresh(struct nft *nft);

/* Rules go to the end of this chain from now on. */
void nft_add_chain(struct nft *nft, const char *name, int priority, uint32_t hook, uint32_t policy);

/* Rules go to the start of this chain from now on. */
void nft_reopen_chain(struct nft *nft, const char *name);

/* `key` is NFT_META_IIF or NFT_META_OIF. */
void nft_if_link(struct nft *nft, uint32_t key, uint32_t operation, uint32_t index);

/* A packet of the other family matches neither operation. */
void nft_if_address(struct nft *nft, enum nft_end end, uint32_t operation, struct address address);
void nft_if_not_for_us_alone(struct nft *nft);
void nft_if_owned(struct nft *nft);
void nft_if_owned_by(struct nft *nft, uint32_t uid);
void nft_if_protocol(struct nft *nft, uint8_t protocol);
void nft_if_port(struct nft *nft, uint8_t protocol, uint16_t port);
void nft_if_icmpv6(struct nft *nft, uint8_t type);
void nft_if_within_limit(struct nft *nft);
void nft_if_reply(struct nft *nft);
void nft_if_redirected(struct nft *nft);

void nft_then_verdict(struct nft *nft, uint32_t verdict);
void nft_then_redirect(struct nft *nft, uint16_t port);
void nft_then_reject(struct nft *nft, uint8_t code);

/* Within the limit, sends the packet and `label`, which may be NULL, to NFT_LOG_GROUP. */
void nft_then_report(struct nft *nft, const char *label);

/* Installs everything or nothing. `socket` is a NETLINK_NETFILTER one. */
MUST_CHECK int nft_commit(struct nft *nft, int socket, struct error *err);
