#include "device/fiber.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#define LEAVING(saved, bottom, size) __sanitizer_start_switch_fiber(saved, bottom, size)
#define ARRIVED(saved, bottom, size) __sanitizer_finish_switch_fiber(saved, bottom, size)
#else
#define LEAVING(saved, bottom, size) ((void)(saved), (void)(bottom), (void)(size))
#define ARRIVED(saved, bottom, size) LEAVING(saved, bottom, size)
#endif

// Only the pages that are touched take memory.
enum { STACK_BYTES = 4 << 20, GUARD_BYTES = 1 << 16, STAGGER_BYTES = 5 * 64 };

#ifdef __x86_64__
// swapcontext makes a system call each time, and is ten times slower. This ends in a jump, because the
// processor predicts that `ret` goes back to the caller.
typedef void *Context;
void fiber_swap(Context *from, Context *to);
__asm__(
    ".text\n"
    "fiber_swap:\n"
    "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "  mov %rsp, (%rdi); mov (%rsi), %rsp\n"
    "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "  pop %rax; jmp *%rax\n");

static void context_start(Context *context, char *stack, size_t size, void (*entry)(void)) {
  // As if fiber_swap had been called from the start of `entry`, with the stack aligned as the ABI has it there.
  enum { SAVED_REGISTERS = 6 };
  void (**return_address)(void) = (void (**)(void))(stack + size) - 2;
  *return_address = entry;
  *context = return_address - SAVED_REGISTERS;
}
#else
#include <ucontext.h>
typedef ucontext_t Context;
#define fiber_swap swapcontext

static void context_start(Context *context, char *stack, size_t size, void (*entry)(void)) {
  getcontext(context);
  context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  makecontext(context, entry, 0);
}
#endif

typedef struct {
  Context context;
  char *stack;
  void (*body)(void);
  void *sanitizer_state;
} Fiber;

static Fiber fibers[MAX_CLUSTER_BLOCKS * MAX_BLOCK_THREADS], *running;
static Context caller;
static const void *caller_stack;
static size_t caller_stack_size;

static void enter(void) {
  ARRIVED(running->sanitizer_state, &caller_stack, &caller_stack_size);
  running->body();
  abort();
}

void fiber_reset(int index, void (*body)(void)) {
  Fiber *fiber = &fibers[index];
  if (!fiber->stack) {
    fiber->stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (fiber->stack == MAP_FAILED || mprotect(fiber->stack, GUARD_BYTES, PROT_NONE) != 0) {
      notify("out of host memory for the emulator's threads");
      exit(STATUS_MISSING);
    }
  }
  fiber->body = body;
  // Staggered by an odd number of cache lines, or every stack's top would compete for the same cache sets.
  context_start(&fiber->context, fiber->stack, STACK_BYTES - (size_t)index % MAX_BLOCK_THREADS * STAGGER_BYTES, enter);
}

void fiber_resume(int index) {
  void *sanitizer_state = NULL;
  running = &fibers[index];
  LEAVING(&sanitizer_state, running->stack, STACK_BYTES);
  fiber_swap(&caller, &running->context);
  ARRIVED(sanitizer_state, NULL, NULL);
}

void fiber_yield(void) {
  LEAVING(&running->sanitizer_state, caller_stack, caller_stack_size);
  fiber_swap(&running->context, &caller);
  ARRIVED(running->sanitizer_state, &caller_stack, &caller_stack_size);
}
