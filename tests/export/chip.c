/* Runs an export on an emulated AVR or Cortex-M. For each row it prints a line in hex for the
 * clock's ticks, and one for each output; at the end, one for the bytes of stack that were used. */
#include <string.h>
#include "fewer_model.h"

#ifdef __AVR__
#include <avr/io.h>
#include <avr/pgmspace.h>
extern uint8_t __heap_start;
#define FREE_RAM (&__heap_start)
#define STACK_TOP ((uint8_t *)RAMEND + 1)

static void print(const char *text)
{
    for (UCSR0B = _BV(TXEN0); *text; UDR0 = *text++)
        loop_until_bit_is_set(UCSR0A, UDRE0);
}
static void start_clock(void) { TCCR1B = _BV(CS12), TCNT1 = 0; } /* 256 cycles a tick */
static uint32_t ticks(void) { return TCNT1; }
static void halt(void) { __asm__("cli\n sleep"); } /* which ends simavr */
#else
#define PROGMEM
#define memcpy_P memcpy
extern uint8_t data_image[], data_start[], data_end[], free_ram[], stack_top[];
#define FREE_RAM free_ram
#define STACK_TOP stack_top
static volatile struct { uint32_t control, reload, now; } *const systick = (void *)0xE000E010;

static void semihost(uint32_t request, const void *argument)
{
    __asm__ volatile("mov r0, %0\n mov r1, %1\n bkpt 0xab" : : "r"(request), "r"(argument)
                     : "r0", "r1", "memory");
}
static void print(const char *text) { semihost(0x04, text); }
static void start_clock(void) { systick->reload = 0xffffff, systick->now = 0, systick->control = 5; }
static uint32_t ticks(void) { return -systick->now & 0xffffff; }
static void halt(void) { semihost(0x18, (void *)0x20026); }

int main(void);
static void boot(void)
{
#ifdef __ARM_FP
    *(volatile uint32_t *)0xE000ED88 = 0xf00000; /* switches the unit on */
#endif
    for (uint8_t *to = data_start; to < free_ram; to++)
        *to = to < data_end ? data_image[to - data_start] : 0;
    main();
}
__attribute__((section(".boot"), used))
static const struct { void *stack; void (*handlers[3])(void); } table = {stack_top, {boot, halt, halt}};
#endif

#include "rows.h" /* `rows`: the bits of each input of each row */

static void report(const void *word)
{
    char line[] = {'=', 0, 0, 0, 0, 0, 0, 0, 0, '\n', 0};
    for (int i = 0; i < 8; i++) {
        const int digit = ((const uint8_t *)word)[i / 2] >> (i % 2 ? 0 : 4) & 15;
        line[1 + i] = (char)(digit + (digit < 10 ? '0' : 'a' - 10));
    }
    print(line);
}

int main(void)
{
    static fewer_model_state state;
    static float inputs[FEWER_MODEL_INPUTS], outputs[FEWER_MODEL_OUTPUTS], high[FEWER_MODEL_OUTPUTS];
    uint32_t word;
    volatile uint8_t *unused = FREE_RAM;
    for (volatile uint8_t *byte = unused; byte < (uint8_t *)&word - 32; byte++)
        *byte = 0xa5;
    memset(&state, 0xff, sizeof state);
    fewer_model_reset(&state);
    for (size_t t = 0; t < sizeof rows / sizeof inputs; t++) {
        memcpy_P(inputs, rows + t * FEWER_MODEL_INPUTS, sizeof inputs);
        start_clock();
        fewer_model_step(&state, inputs, outputs);
        word = ticks();
        report(&word);
        for (int k = 0; k < FEWER_MODEL_OUTPUTS; k++)
            report(outputs + k);
    }
    /* These need flash and stack too. */
#ifdef FEWER_MODEL_MAX_AGE
    fewer_model_correct(&state, outputs, 1);
#endif
    fewer_model_interval(&state, outputs, high);
    word = fewer_model_status(&state);
    while (*unused == 0xa5)
        unused++;
    word = (uint32_t)(STACK_TOP - unused);
    report(&word);
    halt();
}
