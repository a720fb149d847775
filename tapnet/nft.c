#include "tapnet/nft.h"

#include <arpa/inet.h>
#include <libnftnl/chain.h>
#include <libnftnl/common.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netpacket/packet.h>
#include <stddef.h>

#include "lib/base/alloc.h"

#define TABLE "exeat"
#define LIMIT_PER_SECOND 20
#define LIMIT_BURST 100
#define DIRECTION_REPLY 1

static struct nlmsghdr *begin_request(struct nft *nft, uint16_t type, uint16_t flags)
{
	return nftnl_nlmsg_build_hdr(netlink_next(&nft->batch), type, NFPROTO_INET,
				     type == NFT_MSG_DELTABLE ? flags : NLM_F_CREATE | flags, 0);
}

static void change_table(struct nft *nft, uint16_t type)
{
	struct nftnl_table *table = xcheck(nftnl_table_alloc());

	nftnl_table_set_str(table, NFTNL_TABLE_NAME, TABLE);
	nftnl_table_nlmsg_build_payload(begin_request(nft, type, 0), table);
	nftnl_table_free(table);
}

void nft_begin(struct nft *nft)
{
	*nft = (struct nft){ 0 };
	nftnl_batch_begin(netlink_next(&nft->batch), 0);
	change_table(nft, NFT_MSG_NEWTABLE);
}

/* Deleting a table that is not there would fail, so it is made first. */
void nft_begin_afresh(struct nft *nft)
{
	nft_begin(nft);
	change_table(nft, NFT_MSG_DELTABLE);
	change_table(nft, NFT_MSG_NEWTABLE);
}

void nft_add_chain(struct nft *nft, const char *name, int priority, uint32_t hook, uint32_t policy)
{
	struct nftnl_chain *chain = xcheck(nftnl_chain_alloc());

	nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, TABLE);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE,
			    priority == NFT_PRIORITY_NAT ? "nat" : "filter");
	nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, hook);
	nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, priority);
	nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, policy);
	nftnl_chain_nlmsg_build_payload(begin_request(nft, NFT_MSG_NEWCHAIN, 0), chain);
	nftnl_chain_free(chain);
	nft->chain = name;
	nft->placement = NLM_F_APPEND;
}

void nft_reopen_chain(struct nft *nft, const char *name)
{
	nft->chain = name;
	nft->placement = 0;
}

static struct nftnl_expr *add_expression(struct nft *nft, const char *kind)
{
	struct nftnl_expr *expression = xcheck(nftnl_expr_alloc(kind));

	if (!nft->rule)
		nft->rule = xcheck(nftnl_rule_alloc());
	nftnl_rule_add_expr(nft->rule, expression);
	return expression;
}

static void end_rule(struct nft *nft)
{
	struct nftnl_rule *rule = take_pointer(&nft->rule);

	nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, TABLE);
	nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, nft->chain);
	nftnl_rule_nlmsg_build_payload(begin_request(nft, NFT_MSG_NEWRULE, nft->placement), rule);
	nftnl_rule_free(rule);
}

static void compare(struct nft *nft, uint32_t operation, const void *value, uint32_t len)
{
	struct nftnl_expr *cmp = add_expression(nft, "cmp");

	nftnl_expr_set_u32(cmp, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
	nftnl_expr_set_u32(cmp, NFTNL_EXPR_CMP_OP, operation);
	nftnl_expr_set(cmp, NFTNL_EXPR_CMP_DATA, value, len);
}

static void load_meta(struct nft *nft, uint32_t key)
{
	struct nftnl_expr *meta = add_expression(nft, "meta");

	nftnl_expr_set_u32(meta, NFTNL_EXPR_META_KEY, key);
	nftnl_expr_set_u32(meta, NFTNL_EXPR_META_DREG, NFT_REG_1);
}

static void load_payload(struct nft *nft, uint32_t header, uint32_t offset, uint32_t len)
{
	struct nftnl_expr *payload = add_expression(nft, "payload");

	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_BASE, header);
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_LEN, len);
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
}

static void load_connection(struct nft *nft, uint32_t key)
{
	struct nftnl_expr *ct = add_expression(nft, "ct");

	nftnl_expr_set_u32(ct, NFTNL_EXPR_CT_KEY, key);
	nftnl_expr_set_u32(ct, NFTNL_EXPR_CT_DREG, NFT_REG_1);
}

static void if_meta_byte(struct nft *nft, uint32_t key, uint32_t operation, uint8_t value)
{
	load_meta(nft, key);
	compare(nft, operation, &value, sizeof(value));
}

void nft_if_link(struct nft *nft, uint32_t key, uint32_t operation, uint32_t index)
{
	load_meta(nft, key);
	compare(nft, operation, &index, sizeof(index));
}

void nft_if_address(struct nft *nft, enum nft_end end, uint32_t operation, struct address address)
{
	bool v4 = address_is_v4(&address);
	struct slice bytes = address_bytes(&address);
	uint32_t len = (uint32_t)bytes.len;
	uint32_t source = v4 ? offsetof(struct ip, ip_src) : offsetof(struct ip6_hdr, ip6_src);

	if_meta_byte(nft, NFT_META_NFPROTO, NFT_CMP_EQ, v4 ? NFPROTO_IPV4 : NFPROTO_IPV6);
	load_payload(nft, NFT_PAYLOAD_NETWORK_HEADER, end == NFT_SOURCE ? source : source + len,
		     len);
	compare(nft, operation, bytes.at, len);
}

void nft_if_not_for_us_alone(struct nft *nft)
{
	if_meta_byte(nft, NFT_META_PKTTYPE, NFT_CMP_NEQ, PACKET_HOST);
}

void nft_if_owned(struct nft *nft)
{
	load_meta(nft, NFT_META_SKUID);
}

void nft_if_owned_by(struct nft *nft, uint32_t uid)
{
	nft_if_owned(nft);
	compare(nft, NFT_CMP_EQ, &uid, sizeof(uid));
}

void nft_if_protocol(struct nft *nft, uint8_t protocol)
{
	if_meta_byte(nft, NFT_META_L4PROTO, NFT_CMP_EQ, protocol);
}

void nft_if_port(struct nft *nft, uint8_t protocol, uint16_t port)
{
	nft_if_protocol(nft, protocol);
	load_payload(nft, NFT_PAYLOAD_TRANSPORT_HEADER, sizeof(port), sizeof(port));
	port = htons(port);
	compare(nft, NFT_CMP_EQ, &port, sizeof(port));
}

void nft_if_icmpv6(struct nft *nft, uint8_t type)
{
	nft_if_protocol(nft, IPPROTO_ICMPV6);
	load_payload(nft, NFT_PAYLOAD_TRANSPORT_HEADER, 0, sizeof(type));
	compare(nft, NFT_CMP_EQ, &type, sizeof(type));
}

void nft_if_within_limit(struct nft *nft)
{
	struct nftnl_expr *limit = add_expression(nft, "limit");

	nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_RATE, LIMIT_PER_SECOND);
	nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_UNIT, 1);
	nftnl_expr_set_u32(limit, NFTNL_EXPR_LIMIT_BURST, LIMIT_BURST);
	nftnl_expr_set_u32(limit, NFTNL_EXPR_LIMIT_TYPE, NFT_LIMIT_PKTS);
}

void nft_if_reply(struct nft *nft)
{
	load_connection(nft, NFT_CT_DIRECTION);
	compare(nft, NFT_CMP_EQ, &(uint8_t){ DIRECTION_REPLY }, sizeof(uint8_t));
}

void nft_if_redirected(struct nft *nft)
{
	uint32_t mask = IPS_DST_NAT, zero = 0;
	struct nftnl_expr *bits;

	load_connection(nft, NFT_CT_STATUS);
	bits = add_expression(nft, "bitwise");
	nftnl_expr_set_u32(bits, NFTNL_EXPR_BITWISE_SREG, NFT_REG_1);
	nftnl_expr_set_u32(bits, NFTNL_EXPR_BITWISE_DREG, NFT_REG_1);
	nftnl_expr_set_u32(bits, NFTNL_EXPR_BITWISE_LEN, sizeof(mask));
	nftnl_expr_set(bits, NFTNL_EXPR_BITWISE_MASK, &mask, sizeof(mask));
	nftnl_expr_set(bits, NFTNL_EXPR_BITWISE_XOR, &zero, sizeof(zero));
	compare(nft, NFT_CMP_NEQ, &zero, sizeof(zero));
}

void nft_then_verdict(struct nft *nft, uint32_t verdict)
{
	struct nftnl_expr *immediate = add_expression(nft, "immediate");

	nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
	nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_VERDICT, verdict);
	end_rule(nft);
}

void nft_then_redirect(struct nft *nft, uint16_t port)
{
	struct nftnl_expr *immediate = add_expression(nft, "immediate");

	port = htons(port);
	nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, NFT_REG_1);
	nftnl_expr_set(immediate, NFTNL_EXPR_IMM_DATA, &port, sizeof(port));
	nftnl_expr_set_u32(add_expression(nft, "redir"), NFTNL_EXPR_REDIR_REG_PROTO_MIN, NFT_REG_1);
	end_rule(nft);
}

void nft_then_reject(struct nft *nft, uint8_t code)
{
	struct nftnl_expr *reject = add_expression(nft, "reject");

	nftnl_expr_set_u32(reject, NFTNL_EXPR_REJECT_TYPE, NFT_REJECT_ICMPX_UNREACH);
	nftnl_expr_set_u8(reject, NFTNL_EXPR_REJECT_CODE, code);
	end_rule(nft);
}

void nft_then_report(struct nft *nft, const char *label)
{
	struct nftnl_expr *log;

	nft_if_within_limit(nft);
	log = add_expression(nft, "log");
	nftnl_expr_set_u16(log, NFTNL_EXPR_LOG_GROUP, NFT_LOG_GROUP);
	if (label)
		nftnl_expr_set_str(log, NFTNL_EXPR_LOG_PREFIX, label);
	end_rule(nft);
}

int nft_commit(struct nft *nft, int socket, struct error *err)
{
	nftnl_batch_end(netlink_next(&nft->batch), 0);
	if (netlink_run(socket, &nft->batch) == 0)
		return 0;
	error_errno(err, "cannot install the nftables rules");
	if (err->code == ENOENT || err->code == EOPNOTSUPP)
		error_remedy(err, "run `modprobe -a nft_chain_nat nft_redir nft_ct nft_limit "
				  "nft_log nft_reject_inet nfnetlink_log`");
	return -1;
}
