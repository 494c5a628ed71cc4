"""Set up .venv if need be, then run the tests or any mhui-stream command in it. Needs only Python.

python scripts/run.py demo
python scripts/run.py lint
python scripts/run.py test [PYTEST ARGUMENTS]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / "bin"
CHECKS = (["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"])


def install(extra: str) -> None:
    """Install the project with the pinned versions, unless that has been done since they last changed."""
    pins = ROOT / "constraints.txt"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + pins.read_bytes()).hexdigest()
    stamp = VENV / f"installed-{extra}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing mhui-stream[{extra}] into {VENV} ...", file=sys.stderr)
    if not (BIN / "pip").exists():
        venv.create(VENV, with_pip=True, symlinks=True)
    options = ["--quiet", "--disable-pip-version-check", "--no-compile", "--constraint", pins]
    if subprocess.call([BIN / "pip", "install", *options, "--editable", f"{ROOT}[{extra}]"]):
        sys.exit("The install failed; pip says why above.")
    stamp.write_text(wanted)


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before pip can say so
        sys.exit("mhui-stream needs Python 3.11 or later.")
    if not arguments:
        sys.exit(__doc__)
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the install leaves bytecode to each module's first use
    if arguments[0] == "lint":
        install("test")
        sys.exit(any(subprocess.call(check, cwd=ROOT) for check in CHECKS))
    if arguments[0] == "test":
        install("test")
        os.chdir(ROOT)
        subprocess.check_call(
            [BIN / "mhui-stream", "compile", "--all"]
        )  # once, rather than in each test process
        command = [str(BIN / "pytest"), *arguments[1:]]
    else:
        install("broker")
        command = [str(BIN / "mhui-stream"), *arguments]
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
