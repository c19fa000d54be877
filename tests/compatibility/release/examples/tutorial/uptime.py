"""Stands in for the SDK of an uptime service, with a file for each check. Like most SDKs, it blocks."""

from pathlib import Path


class Uptime:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get_check(self, check_id: str) -> str | None:
        path = self._folder / check_id
        return path.read_text() if path.exists() else None

    def put_check(self, check_id: str, url: str) -> None:
        self._folder.mkdir(exist_ok=True)
        (self._folder / check_id).write_text(url)

    def delete_check(self, check_id: str) -> None:
        (self._folder / check_id).unlink(missing_ok=True)
