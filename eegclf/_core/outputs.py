"""Files in a folder that the user shares: eegclf replaces or deletes only its own, unchanged.

A hidden ledger holds the digest of each file. While files are being replaced it holds both the old
and the new ones, so whatever a kill leaves is still known to be ours.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from eegclf._core.files import (
    atomic_path,
    keep_aside,
    make_private_folder,
    require_writable,
    write_text,
)
from eegclf._core.messages import Notify, ignore, some
from eegclf._core.versions import file_sha256
from eegclf.errors import InputError

_VERSION = 1

Content = Callable[[], Iterable[bytes]]
"""Gives a file's bytes in pieces, as often as it is called."""


class _Ledger(BaseModel):
    format_version: int = _VERSION
    sha256: dict[str, list[str]] = {}


@dataclass(frozen=True)
class Outputs:
    """The files of one `kind`, such as "export", in `folder`. Names are relative, with slashes.

    A file in the way that is the user's, or that they have changed, is refused with `way_out`.
    With `set_aside` it is renamed instead, and `notify` is told. New files may be `private`.
    """

    folder: Path
    kind: str
    way_out: str = "Move or rename what you want to keep, or choose another folder."
    set_aside: bool = False
    notify: Notify = ignore
    private: bool = True

    def write(self, files: Mapping[str, bytes], *, prune: bool = True) -> list[Path]:
        """Write `files` in place of the earlier ones, and give their paths."""
        with self.replacing(prune=prune) as scratch:
            for name, content in files.items():
                scratch(name).write_bytes(content)
        return [self.folder / name for name in files]

    @contextmanager
    def replacing(self, *, prune: bool = True) -> Iterator[Callable[[str], Path]]:
        """Gives a function from a file's name to the scratch path at which to write it.

        When the block ends, all are checked, and only then put in place, the first one last.
        To `prune` is to delete the earlier files that are unchanged and were not written again.
        """
        require_writable(self.folder)
        self.folder.mkdir(0o700 if self.private else 0o777, parents=True, exist_ok=True)
        staged: dict[str, Path] = {}
        with FileLock(self._ledger.with_suffix(".lock")):
            with ExitStack() as pending:

                def scratch(name: str) -> Path:
                    path = self._place(name)
                    make_private_folder(path.parent)
                    staged[name] = pending.enter_context(atomic_path(path, private=self.private))
                    return staged[name]

                yield scratch
                old = self._digests()
                new = {name: [file_sha256(path)] for name, path in staged.items()}
                both = {name: old.get(name, []) + new.get(name, []) for name in old | new}
                in_the_way = self._in_the_way(new, both)
                self._record(both)
                for path in in_the_way:
                    keep_aside(path, self.notify)
            for name in old.keys() - new.keys() if prune else ():
                if self._is_ours(name, old):
                    (self.folder / name).unlink()
            self._record(new if prune else old | new)

    def update(self, contents: Mapping[str, Content], others: Iterable[str] = ()) -> list[Path]:
        """Write only the files that differ, and delete our earlier ones but for `others`.

        For a folder that goes on growing. A file in the way stays as it is, and is given back.
        """
        old = self._digests()
        outdated = old.keys() - contents.keys() - {*others}
        present = {name: self._digest(name) for name in contents}
        wanted = {name: _sha256(content()) for name, content in contents.items()}
        due = [name for name in contents if wanted[name] != present[name]]
        kept = [name for name in due if present[name] not in ("", *old.get(name, ()))]
        ours = {name: [wanted[name], present[name]] for name in contents if name not in kept}
        self._record(old | ours)
        for name in (name for name in due if name not in kept):
            make_private_folder((path := self._place(name)).parent)
            with atomic_path(path, private=self.private) as scratch, scratch.open("wb") as file:
                file.writelines(contents[name]())
        for name in (name for name in outdated if self._is_ours(name, old)):
            (self.folder / name).unlink()
        new = old | {name: [wanted[name]] for name in ours}
        self._record({name: own for name, own in new.items() if name not in outdated})
        return [self.folder / name for name in kept]

    def remove(self) -> None:
        """Delete our unchanged files, and the ledger."""
        self.write({})
        self._ledger.unlink()
        self._ledger.with_suffix(".lock").unlink(missing_ok=True)

    def adopt(self, names: Iterable[str]) -> None:
        """Take these files, as they are, for ours."""
        self._record(self._digests() | {name: [self._digest(name)] for name in names})

    def edited(self) -> list[Path]:
        """The files that were ours, and that someone has changed."""
        own = self._digests()
        return [self.folder / name for name in own if self._digest(name) not in ("", *own[name])]

    def check(self, names: Iterable[str]) -> None:
        """Raise InputError now if files of these names, with new contents, would be refused."""
        require_writable(self.folder)
        self._in_the_way(names, self._digests())

    def rename(self, names: Iterable[str]) -> None:
        """Set aside those of these files that exist and are not known to be ours."""
        for path in replace(self, set_aside=True)._in_the_way(names, self._digests()):
            keep_aside(path, self.notify)

    @property
    def is_new(self) -> bool:
        """Whether the folder has no ledger of this kind yet."""
        return not self._ledger.exists()

    @property
    def _ledger(self) -> Path:
        return self.folder / f".eegclf-{self.kind}.json"

    def _digests(self) -> dict[str, list[str]]:
        """Without a readable ledger, no file is known to be ours."""
        try:
            ledger = _Ledger.model_validate_json(self._ledger.read_bytes())
        except (FileNotFoundError, ValidationError):
            return {}
        if ledger.format_version > _VERSION:
            raise InputError(f"{self.folder} was written by a newer eegclf. Upgrade eegclf.")
        return ledger.sha256

    def _digest(self, name: str) -> str:
        """Empty if nothing has that name, and "no file" for a folder or a link."""
        path = self.folder / name
        if path.is_file() and not path.is_symlink():
            return file_sha256(path)
        return "no file" if os.path.lexists(path) else ""

    def _record(self, digests: dict[str, list[str]]) -> None:
        write_text(
            self._ledger, _Ledger(sha256=digests).model_dump_json(indent=1), private=self.private
        )

    def _is_inside(self, path: Path) -> bool:
        return path.parent.resolve().is_relative_to(self.folder.resolve())

    def _place(self, name: str) -> Path:
        path = self.folder / name
        if path.is_dir() or not self._is_inside(path):
            cause = "is a folder, where a file is to go" if path.is_dir() else "lies elsewhere"
            raise InputError(f"{path} {cause}. Choose another folder to write in.")
        require_writable(path.parent)
        return path

    def _is_ours(self, name: str, digests: Mapping[str, list[str]]) -> bool:
        path = self.folder / name
        plain = name in digests and path.is_file() and not path.is_symlink()
        return plain and self._is_inside(path) and file_sha256(path) in digests[name]

    def _in_the_way(self, names: Iterable[str], digests: Mapping[str, list[str]]) -> list[Path]:
        present = [name for name in names if os.path.lexists(self._place(name))]
        taken = [name for name in present if not self._is_ours(name, digests)]
        if taken and not self.set_aside:
            raise InputError(
                f"{self.folder} already has {some(taken)}, which eegclf did not write or which "
                f"someone has changed since. Nothing was replaced. {self.way_out}"
            )
        return [self.folder / name for name in taken]


def _sha256(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()
