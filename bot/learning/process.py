"""Reads and learns a room in a process of its own, since both hold the GIL for a long time."""

import asyncio
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path

from bot.core.config import Config
from bot.core.faults import log
from models.adapt import Adaptation
from storage.attempts import LONGEST_SECONDS, Attempt

NICENESS = 10
"""The bot gets nine tenths of a core that they share, and a busy machine still lets an attempt end."""
_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)


class Failed(Exception):
    """Says why, for the operator's log, without anybody's words."""


async def learn_in_subprocess(config: Config, attempt: Attempt) -> Adaptation:
    """The process ends with this call, or with the bot if that is killed."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __package__),
            stdin=pipe,
            stdout=pipe,
            # A library's warning may quote a message.
            stderr=asyncio.subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
            # Ctrl-C is for the bot.
            process_group=0,
        )
    except OSError as error:
        raise Failed(f"Cannot start its process: {error.strerror}.") from None
    assert process.stdin and process.stdout
    try:
        try:
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + NICENESS)
            # If memory runs out, Linux ends this process and not the bot.
            Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
        except OSError as error:
            log.info("Cannot lower the priority of the learning process: %s.", error.strerror)
        process.stdin.write(pickle.dumps((config, attempt)))
        async with asyncio.timeout(LONGEST_SECONDS):
            answer = await process.stdout.read()
            status = await process.wait()
    except TimeoutError:
        raise Failed(f"It took more than {LONGEST_SECONDS // 60} minutes.") from None
    finally:
        process.stdin.close()
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if status:
        raise Failed(f"Its process ended with status {status}.")
    result: Adaptation | Failed = pickle.loads(answer)
    if isinstance(result, Failed):
        raise result
    return result
