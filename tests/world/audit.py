"""Reading an audit log, which may still be growing."""
import json
from pathlib import Path
from typing import Any, Callable, Optional

from .waiting import eventually

Record = dict[str, Any]


class AuditLog:
    def __init__(self, path: Path, writer_has_ended: Callable[[], bool] = lambda: True) -> None:
        self.path = path
        self._writer_has_ended = writer_has_ended

    @property
    def text(self) -> str:
        return self.path.read_text()

    @property
    def lines(self) -> list[bytes]:
        """Whole lines only, less their newlines."""
        return self.path.read_bytes().split(b"\n")[:-1]

    def all(self, event: Optional[str] = None, **fields: object) -> list[Record]:
        wanted = fields if event is None else dict(fields, event=event)
        return [record for record in map(json.loads, self.lines)
                if all(record.get(key) == value for key, value in wanted.items())]

    def find(self, event: Optional[str] = None, **fields: object) -> Record:
        """Wait for the first record with these values."""
        def describe() -> str:
            return f"a record {event or ''} {fields} in:\n{self.text}"

        eventually(lambda: self._writer_has_ended() or self.all(event, **fields), describe)
        found = self.all(event, **fields)
        assert found, f"expected {describe()}"
        return found[0]

    def denial(self, reason: str, event: Optional[str] = None, **fields: object) -> Record:
        return self.find(event, decision="deny", reason=reason, **fields)
