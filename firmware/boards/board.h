/* What each board provides. Its clock comes from the scope, and nothing uses interrupts. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

/* The serial line runs at a 32nd of the clock: 230,400 baud at 7,372,800 Hz. */
#ifndef CLOCKS_PER_BIT
#define CLOCKS_PER_BIT 32
#endif

/* Switches to the scope's clock, and sets up the serial line (8N1) and the trigger, which is low. */
void board_start(void);

/* Waits for a byte. */
uint8_t serial_get(void);

/* Waits until the byte is accepted, not until it is sent. */
void serial_put(uint8_t byte);

void trigger_high(void);
void trigger_low(void);

#endif
