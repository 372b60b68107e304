// Preloaded by only_avx2.sh. Linux makes `cpuid` trap, and the handler answers in its place,
// without the vector extensions that came after AVX2.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { EXTENDED_FEATURES = 7 };
static const char CPUID_OPCODE[] = {0x0f, 0xa2};
static const unsigned AVX512_IN_EBX = bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD |
                                      bit_AVX512BW | bit_AVX512VL;

typedef struct {
  unsigned eax, ebx, ecx, edx;
} Leaf;

static void trap_cpuid(bool traps) {
  if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, !traps))
    err(EXIT_FAILURE, "this processor cannot trap cpuid");
}

static Leaf older_leaf(unsigned number, unsigned subleaf) {
  Leaf leaf;
  trap_cpuid(false);
  __cpuid_count(number, subleaf, leaf.eax, leaf.ebx, leaf.ecx, leaf.edx);
  trap_cpuid(true);
  if (number != EXTENDED_FEATURES) return leaf;
  // AVX2 and BMI are in the first subleaf's ebx. The rest holds VNNI, bfloat16, AMX and the like.
  return (Leaf){.ebx = subleaf ? 0 : leaf.ebx & ~AVX512_IN_EBX};
}

static void emulate_cpuid(int number, siginfo_t *fault, void *context) {
  greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
  bool is_trap = fault->si_code == SI_KERNEL;
  if (!is_trap || memcmp((void *)saved[REG_RIP], CPUID_OPCODE, sizeof CPUID_OPCODE)) abort();
  Leaf leaf = older_leaf(saved[REG_RAX], saved[REG_RCX]);
  saved[REG_RAX] = leaf.eax;
  saved[REG_RBX] = leaf.ebx;
  saved[REG_RCX] = leaf.ecx;
  saved[REG_RDX] = leaf.edx;
  saved[REG_RIP] += sizeof CPUID_OPCODE;
}

// Libraries that catch crashes, as LLVM does, must not take the signal over.
int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
  typeof(sigaction) *in_libc = dlsym(RTLD_NEXT, "sigaction");
  bool is_foreign = number == SIGSEGV && action && action->sa_sigaction != emulate_cpuid;
  return in_libc(number, is_foreign ? NULL : action, previous);
}

__attribute__((constructor)) static void hide_extensions(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = emulate_cpuid, .sa_flags = SA_SIGINFO}, NULL);
  trap_cpuid(true);
}
