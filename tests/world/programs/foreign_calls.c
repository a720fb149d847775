/* Asks for its process id by the i386 and the x32 convention, and prints what each returns. */
#include <stdio.h>

#define I386_GETPID 20L
#define X32_GETPID (0x40000000L | 39)

int main(void)
{
#ifdef __x86_64__
	long i386_result, x32_result;

	__asm__ volatile("int $0x80"
			 : "=a"(i386_result)
			 : "a"(I386_GETPID)
			 : "r8", "r9", "r10", "r11");
	__asm__ volatile("syscall" : "=a"(x32_result) : "a"(X32_GETPID) : "rcx", "r11");
	printf("%ld %ld\n", i386_result, x32_result);
#endif
	return 0;
}
