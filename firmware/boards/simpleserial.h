/* SimpleSerial 2.1, the target's side. It keeps no state between frames. */
#ifndef SIMPLESERIAL_H
#define SIMPLESERIAL_H

#include <stdint.h>

#define MOST_DATA 249

enum status { STATUS_OK = 0, STATUS_COMMAND = 1, STATUS_CRC = 2, STATUS_LENGTH = 4 };

struct request {
    uint8_t command, subcommand, length;
    uint8_t data[MOST_DATA + 1]; /* The CRC follows the data. */
};

/* Waits for a frame, and passes over empty ones. The request is valid if it returns STATUS_OK. */
enum status receive_request(struct request *request);

/* Needs length <= MOST_DATA. */
void send_reply(uint8_t command, const uint8_t *data, uint8_t length);

/* Ends the answer to a request. */
void acknowledge(uint8_t status);

#endif
