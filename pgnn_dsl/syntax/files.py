"""Finding and reading .pgc files: the user's and the bundled ones."""

from functools import cache
from pathlib import Path

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, did_you_mean
from pgnn_dsl.diagnostics.source import Source, Span
from pgnn_dsl.syntax import limits


def bundled_folder(name: str) -> Path:
    """A top-level folder of the project: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    installed = package / "_bundled" / name
    return installed if installed.is_dir() else package.parent / name


@cache
def library() -> dict[str, Path]:
    """The bundled constraint files by name, grouped by field."""
    return {path.stem: path for path in sorted(bundled_folder("constraints").glob("*/*.pgc"))}


def find_source(name: str | Path) -> Source:
    """The file at this path or, if there is none, the bundled file of this name."""
    if isinstance(name, str) and name in library() and not Path(name).is_file():
        return read_source(library()[name])
    return read_source(Path(name))


def read_source(path: Path, named_at: Span | None = None) -> Source:
    place = named_at or Span(Source("", str(path)), 0, 0)
    try:
        # Reading a pipe or a device could wait for ever.
        if path.exists() and not path.is_file():
            raise Fault(Code.UNREADABLE_FILE, f"`{path}` is not a file", place, "name a .pgc file")
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise Fault(Code.UNREADABLE_FILE, f"cannot read `{path}`: {reason}", place, _near(path)) from None
    check_size(len(content), place)
    try:
        return Source(content.decode(), str(path), path.resolve())
    except UnicodeDecodeError as error:
        start = len(Source(content[: error.start].decode()).text)
        bad_byte = Span(Source(content.decode(errors="replace"), str(path)), start, start + 1)
        raise Fault(Code.UNREADABLE_FILE, "the file is not UTF-8", bad_byte, "save it as UTF-8") from None


def check_size(size: int, place: Span) -> None:
    if size > limits.FILE_BYTES:
        raise Fault(Code.LIMIT, "the file is larger than 1 MB", place, "state repeated laws with `over`")


def _near(path: Path) -> str:
    try:
        neighbours = sorted(file.name for file in path.parent.glob("*.pgc"))
    except (OSError, ValueError):
        neighbours = []
    return did_you_mean(path.name, [*neighbours, *library()], "`pgnn-dsl library` lists the bundled files")
