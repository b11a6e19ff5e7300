"""Keeps out of a restore what people wrote, rated or corrected before they opted out of this database."""

import secrets
import time
from collections import defaultdict
from collections.abc import Sequence

from bot.core.config import Config
from bot.history.exporting.lines import speakers_waiting
from bot.ingest.policy import IngestPolicy
from storage import people
from storage.database import Connection
from storage.erasure import MASK
from storage.transfer import kinds
from storage.transfer.kinds import Record, RecordKind

_OPTING_OUT_SECONDS = 0.05
_ACTORS = ("user_id", "undone_by")


class OptOutFilter:
    """Their words never reach the disk, and what stays of their messages is what an erasure leaves."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._masks: dict[str, str] = defaultdict(lambda: MASK + secrets.token_hex(4))

    @property
    def has_filtered(self) -> bool:
        return bool(self._masks)

    def apply(self, connection: Connection, kind: RecordKind, records: Sequence[Record]) -> Sequence[Record]:
        while not people.hold_off_opt_outs(connection):
            time.sleep(_OPTING_OUT_SECONDS)
        policy, now = IngestPolicy.load(connection, self._config, None), time.time()
        if not policy.opted_out_until:
            return records
        if kind in (kinds.DIGEST, kinds.FOLLOW):
            # An opt-out deletes them, and an export does not tell when they were made.
            return [record for record in records if record["user_id"] not in policy.opted_out_until]
        return [
            self._without(policy, kind, record)
            for record in records
            if not any(policy.has_opted_out(speaker, now) for speaker in speakers_waiting(kind, record))
        ]

    def _without(self, policy: IngestPolicy, kind: RecordKind, record: Record) -> Record:
        def mask_of(person: str | None, at: Record) -> str | None:
            return self._masks[person] if person and policy.has_opted_out(person, at["time"]) else None

        match kind:
            case kinds.MESSAGE if mask := mask_of(record["user_id"], record) or mask_of(
                record["sender"], record
            ):
                nothing = {
                    "text": "",
                    "name": "",
                    "mentions": [],
                    "addressees": [],
                    "sentences": [],
                    "edits": [],
                }
                return record | nothing | {"user_id": mask, "sender": mask}
            case kinds.CORRECTION:
                return record | {key: mask for key in _ACTORS if (mask := mask_of(record.get(key), record))}
            case kinds.POST:
                return record | {
                    part: [
                        each for each in record.get(part, ()) if not mask_of(each["user_id"], record | each)
                    ]
                    for part in ("askers", "votes")
                }
            case kinds.MEMBER if policy.has_opted_out(record["user_id"], time.time()):
                return record | {"name": ""}
        return record
