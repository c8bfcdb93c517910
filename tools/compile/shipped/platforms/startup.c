// Starts a Cortex-M4 of the MPS2 board, with its output and exit status going to the host by semihosting.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CORE_HERTZ 25000000.0
#define TICKS_PER_WRAP 0x1000000u

#define REGISTER(address) (*(volatile uint32_t*)(address))
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_CURRENT REGISTER(0xE000E018)
#define INTERRUPT_STATE REGISTER(0xE000ED04)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)
#define SYSTICK_PENDING (1u << 26)

// From the linker script.
extern char data_image[], data_start[], data_end[], zeros_start[], zeros_end[], stack_top[];

void initialise_monitor_handles(void);
int main(int argc, char** argv);

static volatile uint32_t wraps;

static void count_wrap(void) { ++wraps; }

// The counter counts down. It wraps when it reaches 0, and the interrupt counts that wrap a moment later.
double systick_seconds(void) {
  uint32_t whole, left;
  do {
    whole = wraps;
    left = SYSTICK_CURRENT;
  } while ((INTERRUPT_STATE & SYSTICK_PENDING) != 0 || whole != wraps);
  return ((double)whole * TICKS_PER_WRAP + (TICKS_PER_WRAP - left) % TICKS_PER_WRAP) / CORE_HERTZ;
}

static void fault(void) {
  fputs("the processor has faulted\n", stderr);
  _exit(3);
}

void reset(void) {
  COPROCESSOR_ACCESS |= 0xFu << 20;  // the floating-point unit
  __asm__ volatile("dsb\n isb" ::: "memory");
  memcpy(data_start, data_image, (size_t)(data_end - data_start));
  memset(zeros_start, 0, (size_t)(zeros_end - zeros_start));
  SYSTICK_RELOAD = TICKS_PER_WRAP - 1;
  SYSTICK_CURRENT = 0;
  SYSTICK_CONTROL = 7;  // on, with an interrupt, by the core's clock
  initialise_monitor_handles();
  char* no_arguments[] = {NULL};
  const int status = main(0, no_arguments);
  fflush(NULL);
  _exit(status);
}

__attribute__((section(".vectors"), used)) static const struct {
  char* stack;
  void (*handlers[15])(void);
} vectors = {stack_top, {reset, fault, fault, fault, fault, fault, [14] = count_wrap}};
