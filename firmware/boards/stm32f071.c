#include "stm32.h"

const uint32_t usart_function = 1;
