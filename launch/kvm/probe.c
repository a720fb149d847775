#include "launch/kvm/probe.h"

#include <fcntl.h>
#include <linux/kvm.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

#define DEVICE "/dev/kvm"
#define PAGE 4096
#define CR0_PROTECTED 1
#define FLAGS_RESERVED 2
#define SEGMENT_CODE 0xb

/* Long enough to hide the cost of entering the guest, and bounded however slow that is. */
#define SAMPLE_SECONDS 0.005
#define ROUNDS_MIN 1024
#define ROUNDS_MAX (UINT32_C(1) << 30)
#define SAMPLES 3

static const uint8_t countdown[] = {
	0xff, 0xc9, /* 1: dec ecx */
	0x75, 0xfc, /* jnz 1b */
	0xf4,	    /* hlt */
};

int probe_open_kvm(struct error *err)
{
	scoped_fd int kvm = open(DEVICE, O_RDWR | O_CLOEXEC | O_NOCTTY);

	if (kvm < 0) {
		error_errno(err, "cannot open " DEVICE);
		if (err->code == EACCES)
			return error_remedy(err,
					    "have root run `usermod -aG kvm $USER`, and log in "
					    "again");
		return error_remedy(err,
				    "turn on virtualisation in the firmware, or nested "
				    "virtualisation for a cloud machine, and load kvm_intel or "
				    "kvm_amd; give a container --device " DEVICE);
	}
	if (ioctl(kvm, KVM_GET_API_VERSION, 0) != KVM_API_VERSION)
		return error_set(err, DEVICE " is not KVM; load kvm_intel or kvm_amd");
	return take_fd(&kvm);
}

/* Of this thread, a guest's included, so that a busy host does not spoil the measurement. */
static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool count_here(int cpu, uint32_t rounds)
{
	(void)cpu;
	__asm__ volatile(".p2align 5; 1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
	return true;
}

static bool count_in_guest(int cpu, uint32_t rounds)
{
	struct kvm_regs registers = { .rcx = rounds, .rflags = FLAGS_RESERVED };
	int result = ioctl(cpu, KVM_SET_REGS, &registers);

	while (result == 0 && ioctl(cpu, KVM_RUN, 0) < 0)
		result = errno == EINTR ? 0 : -1;
	if (result < 0 || ioctl(cpu, KVM_GET_REGS, &registers) < 0)
		return false;
	errno = ENOEXEC;
	return registers.rip == sizeof(countdown);
}

/* The least seconds that a round took, or a negative number. */
static double measure(bool (*count)(int cpu, uint32_t rounds), int cpu)
{
	uint32_t rounds = ROUNDS_MIN;
	double best = 1;

	for (int samples = 0; samples < SAMPLES;) {
		double began = cpu_seconds(), took;

		if (!count(cpu, rounds))
			return -1;
		took = cpu_seconds() - began;
		if (took < SAMPLE_SECONDS && rounds < ROUNDS_MAX) {
			rounds *= 2;
			continue;
		}
		best = took / rounds < best ? took / rounds : best;
		samples++;
	}
	return best;
}

static int make_cpu(int machine, void *page)
{
	struct kvm_userspace_memory_region memory = { .memory_size = PAGE,
						      .userspace_addr = (uintptr_t)page };
	scoped_fd int cpu = -1;
	struct kvm_sregs state;

	memcpy(page, countdown, sizeof(countdown));
	if (ioctl(machine, KVM_SET_USER_MEMORY_REGION, &memory) < 0 ||
	    (cpu = ioctl(machine, KVM_CREATE_VCPU, 0)) < 0 || ioctl(cpu, KVM_GET_SREGS, &state) < 0)
		return -1;
	state.cr0 |= CR0_PROTECTED;
	state.cs = (struct kvm_segment){
		.limit = UINT32_MAX, .type = SEGMENT_CODE, .present = 1, .db = 1, .s = 1, .g = 1
	};
	return ioctl(cpu, KVM_SET_SREGS, &state) < 0 ? -1 : take_fd(&cpu);
}

int probe_slowdown(int kvm, double *slowdown, struct error *err)
{
	_Alignas(PAGE) static uint8_t page[PAGE];
	scoped_fd int machine = ioctl(kvm, KVM_CREATE_VM, 0);
	scoped_fd int cpu = machine < 0 ? -1 : make_cpu(machine, page);
	double in_guest = cpu < 0 ? -1 : measure(count_in_guest, cpu);

	if (in_guest < 0) {
		error_errno(err, "cannot run a guest");
		return error_remedy(err, "see if another hypervisor holds the processor");
	}
	*slowdown = in_guest / measure(count_here, -1);
	return 0;
}
