"""Parts of a job in the form that both engines read."""

import struct

from ..contracts.job import Job


def stubs(job: Job) -> bytes:
    return b"".join(
        struct.pack(
            "<10IQ",
            stub.address,
            *stub.pointer.registers,
            stub.pointer.constant,
            *stub.length.registers,
            stub.length.constant,
            *stub.result,
            stub.value is None,
            (stub.value or 0) % 2**64,
        )
        for stub in job.stubs
    )
