#ifndef STM32_H
#define STM32_H

#include <stdint.h>

/* All that differs between the STM32F071 and the STM32F303: the alternate function that puts USART1
 * on PA9 and PA10. */
extern const uint32_t usart_function;

#endif
