#include "launch/kvm/cpuid.h"

#include <stdint.h>
#include <sys/ioctl.h>

#include "lib/base/alloc.h"

#define ENTRIES_MAX 256
#define TOPOLOGY_LEVELS 3
#define BIT(n) (UINT32_C(1) << (n))

#define LEAF_FEATURES 0x1
#define LEAF_CACHES 0x4
#define LEAF_COUNTERS 0xa
#define LEAF_TOPOLOGY 0xb
#define LEAF_TOPOLOGY_V2 0x1f
#define LEAF_AMD_FEATURES 0x80000001
#define LEAF_AMD_SIZES 0x80000008
#define LEAF_AMD_CACHES 0x8000001d
#define LEAF_AMD_TOPOLOGY 0x8000001e
#define LEAF_AMD_COUNTERS 0x80000022

#define ECX_VMX BIT(5)
#define ECX_TSC_DEADLINE BIT(24)
#define ECX_HYPERVISOR BIT(31)
#define EDX_MACHINE_CHECKS (BIT(7) | BIT(14))
#define EDX_SEVERAL_PROCESSORS BIT(28)
#define AMD_ECX_SVM BIT(2)
#define AMD_ECX_CORE_COUNTERS BIT(23)

/* Those that describe the host's layout, or its performance counters. */
static int is_withheld(uint32_t leaf)
{
	return leaf == LEAF_COUNTERS || leaf == LEAF_AMD_COUNTERS || leaf == LEAF_TOPOLOGY ||
	       leaf == LEAF_TOPOLOGY_V2;
}

struct kvm_cpuid2 *cpuid_supported(int kvm, struct error *err)
{
	scoped_free struct kvm_cpuid2 *table =
		xalloc(sizeof(*table) + ENTRIES_MAX * sizeof(table->entries[0]));
	int has_deadline = ioctl(kvm, KVM_CHECK_EXTENSION, KVM_CAP_TSC_DEADLINE_TIMER) > 0;
	uint32_t kept = 0;

	table->nent = ENTRIES_MAX - TOPOLOGY_LEVELS;
	if (ioctl(kvm, KVM_GET_SUPPORTED_CPUID, table) < 0) {
		error_errno(err, "cannot learn the processor's features");
		return NULL;
	}
	for (uint32_t i = 0; i < table->nent; i++) {
		/* With this timer a kernel has nothing to calibrate. */
		if (table->entries[i].function == LEAF_FEATURES && has_deadline)
			table->entries[i].ecx |= ECX_TSC_DEADLINE;
		if (!is_withheld(table->entries[i].function))
			table->entries[kept++] = table->entries[i];
	}
	for (uint32_t level = 0; level < TOPOLOGY_LEVELS; level++)
		table->entries[kept++] =
			(struct kvm_cpuid_entry2){ .function = LEAF_TOPOLOGY,
						   .index = level,
						   .flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX };
	table->nent = kept;
	return take_pointer(&table);
}

static void set_field(uint32_t *word, unsigned int first, unsigned int bits, uint32_t value)
{
	uint32_t mask = (BIT(bits) - 1) << first;

	*word = (*word & ~mask) | (value << first & mask);
}

/* The levels are thread and core, and then one of no type. */
static void describe_level(struct kvm_cpuid_entry2 *entry, unsigned int cpus, unsigned int id_bits)
{
	const uint32_t counts[TOPOLOGY_LEVELS] = { 1, cpus, 0 };

	entry->eax = entry->index == 1 ? id_bits : 0;
	entry->ebx = counts[entry->index];
	entry->ecx = entry->index | (entry->ebx ? entry->index + 1 : 0) << 8;
}

/* The third level is shared, and the others belong to one core. */
static void describe_cache(struct kvm_cpuid_entry2 *entry, unsigned int cpus)
{
	set_field(&entry->eax, 14, 12, (entry->eax >> 5 & 7) >= 3 ? cpus - 1 : 0);
	if (entry->function == LEAF_CACHES && entry->eax & 0x1f)
		set_field(&entry->eax, 26, 6, cpus - 1);
}

void cpuid_describe(struct kvm_cpuid2 *table, unsigned int id, unsigned int cpus)
{
	unsigned int id_bits = 0;

	while (BIT(id_bits) < cpus)
		id_bits++;
	for (uint32_t i = 0; i < table->nent; i++) {
		struct kvm_cpuid_entry2 *entry = &table->entries[i];

		switch (entry->function) {
		case LEAF_FEATURES:
			set_field(&entry->ebx, 16, 8, BIT(id_bits));
			set_field(&entry->ebx, 24, 8, id);
			/* Nested virtualisation would open much more of KVM to the guest. */
			entry->ecx = (entry->ecx & ~ECX_VMX) | ECX_HYPERVISOR;
			entry->edx = (entry->edx & ~EDX_MACHINE_CHECKS) | EDX_SEVERAL_PROCESSORS;
			break;
		case LEAF_AMD_FEATURES:
			entry->ecx &= ~(AMD_ECX_SVM | AMD_ECX_CORE_COUNTERS);
			entry->edx &= ~EDX_MACHINE_CHECKS;
			break;
		case LEAF_CACHES:
		case LEAF_AMD_CACHES:
			describe_cache(entry, cpus);
			break;
		case LEAF_TOPOLOGY:
			describe_level(entry, cpus, id_bits);
			entry->edx = id;
			break;
		case LEAF_AMD_SIZES:
			entry->ecx = id_bits << 12 | (cpus - 1);
			break;
		case LEAF_AMD_TOPOLOGY:
			entry->eax = entry->ebx = id;
			entry->ecx = 0;
			break;
		default:
			break;
		}
	}
}
