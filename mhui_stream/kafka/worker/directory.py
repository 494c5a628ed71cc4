"""The data directory: one worker's cache of the changelogs."""

import fcntl
import shutil
from pathlib import Path
from typing import Self

from mhui_stream.errors import JobError

_NO_ID = "0" * 32


class DataDirectory:
    """Locked against a second worker for the length of a `with` block."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._member = self.path / "member"

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = (self.path / "lock").open("a")
        except OSError as error:
            raise JobError(
                f"cannot keep state in {self.path}: {error.strerror}. Name another --data-dir."
            ) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise JobError(
                f"another worker is using {self.path}. Give each worker its own --data-dir."
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def table(self, changelog: str, topic_id: str) -> Path:
        """The folder for a changelog. What an earlier topic of that name left is deleted."""
        folder = self.path / "tables" / changelog / (topic_id or _NO_ID)
        for other in folder.parent.glob("*"):
            if other != folder:
                shutil.rmtree(other, ignore_errors=True)
        return folder

    def former_member(self) -> str | None:
        """The group's name for the last worker that ran here."""
        try:
            return self._member.read_text(errors="replace")[:1000] or None
        except OSError:
            return None

    def note_member(self, member_id: str) -> None:
        try:
            self._member.write_text(member_id)
        except OSError:
            return  # the next start only waits longer; a bad disk is reported when state is written
