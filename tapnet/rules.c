/*
 * In nft's own language:
 *
 *   chain capture {  # nat, output
 *       tcp dport HOST_PORT redirect to :TCP
 *       oif lo accept
 *       meta l4proto { tcp, udp } th dport 53 redirect to :DNS
 *       meta l4proto tcp redirect to :TCP
 *   }
 *   chain leave {  # filter, output, policy drop
 *       ct status dnat accept
 *       oif lo accept
 *       meta l4proto tcp drop
 *       meta skuid >= 0 limit rate 20/second burst 100 packets log group 1
 *       reject with icmpx admin-prohibited
 *   }
 *   chain arrive {  # filter, input
 *       ct status dnat accept
 *       th dport { TCP, DNS } reject
 *   }
 *
 * The rules steer; they are not what confines. Without them the namespace still has no way out.
 */
#include "tapnet/rules.h"

#include <arpa/inet.h>
#include <libnftnl/chain.h>
#include <libnftnl/common.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_tables.h>

#include "lib/base/alloc.h"
#include "tapnet/links.h"
#include "tapnet/netlink.h"

#define TABLE "exeat"
#define PRIORITY_NAT (-100)
#define PRIORITY_FILTER 0
#define DNS_PORT 53
#define REPORTS_PER_SECOND 20
#define REPORTS_BURST 100

struct builder {
	struct netlink_batch batch;
	const char *chain;
	struct nftnl_rule *rule; /* the one being built, or NULL */
};

static struct nlmsghdr *begin_request(struct builder *builder, uint16_t type, uint16_t flags)
{
	return nftnl_nlmsg_build_hdr(netlink_next(&builder->batch), type, NFPROTO_INET,
				     NLM_F_CREATE | flags, 0);
}

static void add_table(struct builder *builder)
{
	struct nftnl_table *table = xcheck(nftnl_table_alloc());

	nftnl_table_set_str(table, NFTNL_TABLE_NAME, TABLE);
	nftnl_table_nlmsg_build_payload(begin_request(builder, NFT_MSG_NEWTABLE, 0), table);
	nftnl_table_free(table);
}

static void add_chain(struct builder *builder, const char *name, int priority, uint32_t hook,
		      uint32_t policy)
{
	struct nftnl_chain *chain = xcheck(nftnl_chain_alloc());

	nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, TABLE);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, priority == PRIORITY_NAT ? "nat" : "filter");
	nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, hook);
	nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, priority);
	nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, policy);
	nftnl_chain_nlmsg_build_payload(begin_request(builder, NFT_MSG_NEWCHAIN, 0), chain);
	nftnl_chain_free(chain);
	builder->chain = name;
}

static struct nftnl_expr *add_expression(struct builder *builder, const char *kind)
{
	struct nftnl_expr *expression = xcheck(nftnl_expr_alloc(kind));

	if (!builder->rule)
		builder->rule = xcheck(nftnl_rule_alloc());
	nftnl_rule_add_expr(builder->rule, expression);
	return expression;
}

static void end_rule(struct builder *builder)
{
	struct nftnl_rule *rule = take_pointer(&builder->rule);

	nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, TABLE);
	nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, builder->chain);
	nftnl_rule_nlmsg_build_payload(begin_request(builder, NFT_MSG_NEWRULE, NLM_F_APPEND), rule);
	nftnl_rule_free(rule);
}

static void compare(struct builder *builder, uint32_t operation, const void *value, uint32_t len)
{
	struct nftnl_expr *cmp = add_expression(builder, "cmp");

	nftnl_expr_set_u32(cmp, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
	nftnl_expr_set_u32(cmp, NFTNL_EXPR_CMP_OP, operation);
	nftnl_expr_set(cmp, NFTNL_EXPR_CMP_DATA, value, len);
}

static void load_meta(struct builder *builder, uint32_t key)
{
	struct nftnl_expr *meta = add_expression(builder, "meta");

	nftnl_expr_set_u32(meta, NFTNL_EXPR_META_KEY, key);
	nftnl_expr_set_u32(meta, NFTNL_EXPR_META_DREG, NFT_REG_1);
}

static void if_for_loopback(struct builder *builder)
{
	uint32_t index = LOOPBACK_INDEX;

	load_meta(builder, NFT_META_OIF);
	compare(builder, NFT_CMP_EQ, &index, sizeof(index));
}

static void if_protocol(struct builder *builder, uint8_t protocol)
{
	load_meta(builder, NFT_META_L4PROTO);
	compare(builder, NFT_CMP_EQ, &protocol, sizeof(protocol));
}

static void if_port(struct builder *builder, uint8_t protocol, uint16_t port)
{
	struct nftnl_expr *payload;

	if_protocol(builder, protocol);
	payload = add_expression(builder, "payload");
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_BASE, NFT_PAYLOAD_TRANSPORT_HEADER);
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_OFFSET, sizeof(port));
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_LEN, sizeof(port));
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
	port = htons(port);
	compare(builder, NFT_CMP_EQ, &port, sizeof(port));
}

static void if_redirected(struct builder *builder)
{
	uint32_t mask = IPS_DST_NAT, zero = 0;
	struct nftnl_expr *ct = add_expression(builder, "ct");
	struct nftnl_expr *bits = add_expression(builder, "bitwise");

	nftnl_expr_set_u32(ct, NFTNL_EXPR_CT_KEY, NFT_CT_STATUS);
	nftnl_expr_set_u32(ct, NFTNL_EXPR_CT_DREG, NFT_REG_1);
	nftnl_expr_set_u32(bits, NFTNL_EXPR_BITWISE_SREG, NFT_REG_1);
	nftnl_expr_set_u32(bits, NFTNL_EXPR_BITWISE_DREG, NFT_REG_1);
	nftnl_expr_set_u32(bits, NFTNL_EXPR_BITWISE_LEN, sizeof(mask));
	nftnl_expr_set(bits, NFTNL_EXPR_BITWISE_MASK, &mask, sizeof(mask));
	nftnl_expr_set(bits, NFTNL_EXPR_BITWISE_XOR, &zero, sizeof(zero));
	compare(builder, NFT_CMP_NEQ, &zero, sizeof(zero));
}

static void then_verdict(struct builder *builder, uint32_t verdict)
{
	struct nftnl_expr *immediate = add_expression(builder, "immediate");

	nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
	nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_VERDICT, verdict);
	end_rule(builder);
}

static void then_redirect(struct builder *builder, uint16_t port)
{
	struct nftnl_expr *immediate = add_expression(builder, "immediate");

	port = htons(port);
	nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, NFT_REG_1);
	nftnl_expr_set(immediate, NFTNL_EXPR_IMM_DATA, &port, sizeof(port));
	nftnl_expr_set_u32(add_expression(builder, "redir"), NFTNL_EXPR_REDIR_REG_PROTO_MIN,
			   NFT_REG_1);
	end_rule(builder);
}

static void then_reject(struct builder *builder, uint8_t code)
{
	struct nftnl_expr *reject = add_expression(builder, "reject");

	nftnl_expr_set_u32(reject, NFTNL_EXPR_REJECT_TYPE, NFT_REJECT_ICMPX_UNREACH);
	nftnl_expr_set_u8(reject, NFTNL_EXPR_REJECT_CODE, code);
	end_rule(builder);
}

static void report_workload_packets(struct builder *builder)
{
	struct nftnl_expr *limit;

	/* The kernel's own packets, such as multicast reports, have no owner and stop here. */
	load_meta(builder, NFT_META_SKUID);
	limit = add_expression(builder, "limit");
	nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_RATE, REPORTS_PER_SECOND);
	nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_UNIT, 1);
	nftnl_expr_set_u32(limit, NFTNL_EXPR_LIMIT_BURST, REPORTS_BURST);
	nftnl_expr_set_u32(limit, NFTNL_EXPR_LIMIT_TYPE, NFT_LIMIT_PKTS);
	nftnl_expr_set_u16(add_expression(builder, "log"), NFTNL_EXPR_LOG_GROUP, CAPTURE_LOG_GROUP);
	end_rule(builder);
}

static void add_capture_chain(struct builder *builder, const uint16_t *host_ports,
			      size_t host_port_count)
{
	add_chain(builder, "capture", PRIORITY_NAT, NF_INET_LOCAL_OUT, NF_ACCEPT);
	for (size_t i = 0; i < host_port_count; i++) {
		if_port(builder, IPPROTO_TCP, host_ports[i]);
		then_redirect(builder, CAPTURE_TCP_PORT);
	}
	if_for_loopback(builder);
	then_verdict(builder, NF_ACCEPT);
	if_port(builder, IPPROTO_UDP, DNS_PORT);
	then_redirect(builder, CAPTURE_DNS_PORT);
	if_port(builder, IPPROTO_TCP, DNS_PORT);
	then_redirect(builder, CAPTURE_DNS_PORT);
	if_protocol(builder, IPPROTO_TCP);
	then_redirect(builder, CAPTURE_TCP_PORT);
}

static void add_leave_chain(struct builder *builder)
{
	add_chain(builder, "leave", PRIORITY_FILTER, NF_INET_LOCAL_OUT, NF_DROP);
	if_redirected(builder);
	then_verdict(builder, NF_ACCEPT);
	if_for_loopback(builder);
	then_verdict(builder, NF_ACCEPT);
	if_protocol(builder, IPPROTO_TCP);
	then_verdict(builder, NF_DROP);
	report_workload_packets(builder);
	then_reject(builder, NFT_REJECT_ICMPX_ADMIN_PROHIBITED);
}

static void add_arrive_chain(struct builder *builder)
{
	add_chain(builder, "arrive", PRIORITY_FILTER, NF_INET_LOCAL_IN, NF_ACCEPT);
	if_redirected(builder);
	then_verdict(builder, NF_ACCEPT);
	if_port(builder, IPPROTO_TCP, CAPTURE_TCP_PORT);
	then_reject(builder, NFT_REJECT_ICMPX_PORT_UNREACH);
	if_port(builder, IPPROTO_TCP, CAPTURE_DNS_PORT);
	then_reject(builder, NFT_REJECT_ICMPX_PORT_UNREACH);
	if_port(builder, IPPROTO_UDP, CAPTURE_DNS_PORT);
	then_reject(builder, NFT_REJECT_ICMPX_PORT_UNREACH);
}

int rules_install(int socket, const uint16_t *host_ports, size_t host_port_count, struct error *err)
{
	struct builder builder = { 0 };

	nftnl_batch_begin(netlink_next(&builder.batch), 0);
	add_table(&builder);
	add_capture_chain(&builder, host_ports, host_port_count);
	add_leave_chain(&builder);
	add_arrive_chain(&builder);
	nftnl_batch_end(netlink_next(&builder.batch), 0);
	if (netlink_run(socket, &builder.batch) == 0)
		return 0;
	error_errno(err, "cannot install the nftables rules");
	if (err->code == ENOENT || err->code == EOPNOTSUPP)
		error_remedy(err, "run `modprobe -a nft_chain_nat nft_redir nft_ct nft_limit "
				  "nft_log nft_reject_inet nfnetlink_log`");
	return -1;
}
