/* Where each operation keeps the results of its first and second lane, and where a lane leaves its
 * own. The including file defines `lanes`. */
    lanes keygen, c1, kept, new_c1, NEW_KEY
    lanes encrypt, c1, kept, new_c1, CIPHERTEXT
    lanes decrypt, kept, kept+PACKED, lane_message, PACKED
