/* The CW303: USARTC0 has TX on PC3 and RX on PC2, and the trigger is PA0. */
#include <avr/io.h>

#include "board.h"

void board_start(void) {
    OSC.XOSCCTRL = OSC_XOSCSEL_EXTCLK_gc;
    OSC.CTRL |= OSC_XOSCEN_bm;
    while (!(OSC.STATUS & OSC_XOSCRDY_bm)) {}
    _PROTECTED_WRITE(CLK.CTRL, CLK_SCLKSEL_XOSC_gc);

    PORTA.DIRSET = PIN0_bm;
    PORTC.OUTSET = PIN3_bm;
    PORTC.DIRSET = PIN3_bm;

    USARTC0.CTRLC = USART_CHSIZE_8BIT_gc;
    USARTC0.BAUDCTRLB = 0;
    USARTC0.BAUDCTRLA = CLOCKS_PER_BIT / 16 - 1;
    USARTC0.CTRLB = USART_RXEN_bm | USART_TXEN_bm;
}

uint8_t serial_get(void) {
    while (!(USARTC0.STATUS & USART_RXCIF_bm)) {}
    return USARTC0.DATA;
}

void serial_put(uint8_t byte) {
    while (!(USARTC0.STATUS & USART_DREIF_bm)) {}
    USARTC0.DATA = byte;
}

void trigger_high(void) {
    PORTA.OUTSET = PIN0_bm;
}

void trigger_low(void) {
    PORTA.OUTCLR = PIN0_bm;
}
